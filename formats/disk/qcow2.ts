// qcow2, version 2, as in QEMU's docs/interop/qcow2.txt. Every cluster is allocated, in order, after the tables.

import { viewOf } from "../../core/elf.ts";
import { type Content, joined, literal, padded } from "./content.ts";

const CLUSTER_BITS = 16;
const CLUSTER_BYTES = 1 << CLUSTER_BITS;
/** Marks a cluster that has one reference. */
const COPIED = 1n << 63n;

// By cluster. One block of 16-bit counts covers 2 GiB, which is more than the largest image.
const [REFERENCE_TABLE, REFERENCE_COUNTS, FIRST_LEVEL, SECOND_LEVEL] = [1, 2, 3, 4];

export function qcow2Of(disk: Content): Content {
  const clusters = Math.ceil(disk.bytes / CLUSTER_BYTES);
  const tables = Math.ceil(clusters / (CLUSTER_BYTES / 8));
  const firstData = SECOND_LEVEL + tables;
  const head = new Uint8Array(firstData * CLUSTER_BYTES);
  const view = viewOf(head);
  const address = (cluster: number): bigint => BigInt(cluster * CLUSTER_BYTES);
  const link = (table: number, count: number, first: number): void => {
    for (let index = 0; index < count; index++)
      view.setBigUint64(table * CLUSTER_BYTES + 8 * index, address(first + index) | COPIED);
  };

  head.set([0x51, 0x46, 0x49, 0xfb, 0, 0, 0, 2]);
  view.setUint32(20, CLUSTER_BITS);
  view.setBigUint64(24, BigInt(disk.bytes));
  view.setUint32(36, tables);
  view.setBigUint64(40, address(FIRST_LEVEL));
  view.setBigUint64(48, address(REFERENCE_TABLE));
  view.setUint32(56, 1);
  view.setBigUint64(REFERENCE_TABLE * CLUSTER_BYTES, address(REFERENCE_COUNTS));
  for (let cluster = 0; cluster < firstData + clusters; cluster++)
    view.setUint16(REFERENCE_COUNTS * CLUSTER_BYTES + 2 * cluster, 1);
  link(FIRST_LEVEL, tables, SECOND_LEVEL);
  link(SECOND_LEVEL, clusters, firstData);
  return joined(literal(head), padded(disk, CLUSTER_BYTES));
}
