/** The parts of a result that need no boot. */
import { createHash } from "node:crypto";
import { decodeElfHeader, ELF_HEADER_BYTES, PT_LOAD, readSegments } from "../core/elf.ts";
import type { Metric, RunEnvironment } from "../core/result.ts";
import { cpuModel } from "../host/cpus.ts";
import { packageVersion } from "../host/paths.ts";
import { readerOf } from "../host/read-at.ts";
import type { Rig } from "./boot.ts";
import { isNested } from "./hypervisors/offer.ts";
import type { Image } from "./image.ts";
import type { Entrant } from "./lineup.ts";
import type { Suite } from "./suites/suite.ts";

/** A digest of the image's kernel: every loaded segment but the payload. */
async function kernelDigest({ file }: Image): Promise<string> {
  const read = readerOf(file);
  const header = decodeElfHeader(await read(0, ELF_HEADER_BYTES));
  const segments = ((header && (await readSegments(read, header))) ?? []).filter(
    ({ type }) => type === PT_LOAD,
  );
  const hash = createHash("sha256");
  for (const { offset, fileBytes } of segments.slice(0, -1)) hash.update(await read(offset, fileBytes));
  return hash.digest("hex").slice(0, 12);
}

export async function environmentOf(
  { hypervisor, machine, image }: Rig,
  suite: Suite,
  entrants: Entrant[],
): Promise<RunEnvironment> {
  const versions = {
    unikiln: packageVersion,
    kernel: await kernelDigest(image),
    [hypervisor.name]: await hypervisor.version(),
  };
  for (const part of [...entrants.map(({ target }) => target), suite])
    Object.assign(versions, await part.versions?.());
  const { accelerator, cpus, memoryMib } = machine;
  return {
    accelerator,
    ...((await isNested(hypervisor, accelerator)) && { nested: true }),
    ...(machine.vhost && { vhost: true }),
    hypervisor: hypervisor.name,
    machine: hypervisor.machine,
    hostCpu: cpuModel(),
    cpus,
    memoryMib,
    versions,
  };
}

export async function imageSize(entrants: Entrant[]): Promise<Metric> {
  const samples: Metric["samples"] = {};
  for (const { name, target, rig } of entrants)
    samples[name] = [await target.sizeBytes({ ...rig, reportListeners: false })];
  return { name: "image_size", label: "image size", unit: "B", better: "lower", samples, comparisons: [] };
}
