// The payload and manifest of docs/image-format.md. kernel/abi is the other reader of these bytes.

import { z } from "zod";
import { Environment } from "./config.ts";
import {
  decodeElfHeader,
  ELF_HEADER_BYTES,
  PT_LOAD,
  PT_NOTE,
  type ReadAt,
  readSegments,
  viewOf,
} from "./elf.ts";
import { UnikilnError } from "./errors.ts";
import { isSnapshotHead } from "./snapshot.ts";

export const PAGE_BYTES = 4096;
export const MAX_IMAGE_BYTES = 1536 * 1024 * 1024;

const FORMAT_VERSION = 1;
const MAGIC = "UNIKILN\0";
const PAYLOAD_HEADER_BYTES = 32;
/** Where that header has the length of the root filesystem. */
export const ROOT_BYTES_AT = 24;
/** The name and the text of an ELF note. */
const PAGING_NOTE = "Unikiln\0paging\0";
const FIRST_ENTRY = `unikiln-manifest=${FORMAT_VERSION}`;

/** Those for a program, smallest first, then the one for none. */
export const KernelVariant = z.enum(["minimal", "network", "volumes", "full", "router"]);
export type KernelVariant = z.infer<typeof KernelVariant>;
/** Every kernel that is compiled. That for Solo5 is in no image: it stands in for `minimal` there. */
export const KERNEL_FILES = [...KernelVariant.options, "solo5"] as const;
export type KernelFile = (typeof KERNEL_FILES)[number];

const text = z.string().regex(/^[^\0]*$/, "must not hold a NUL character");

/** A Dockerfile's HEALTHCHECK, with Docker's defaults filled in. */
export const HealthCheck = z.object({
  /** The whole argument vector, with the shell where the Dockerfile used the shell form. */
  command: z.array(text).min(1),
  intervalSeconds: z.number().positive(),
  timeoutSeconds: z.number().positive(),
  startPeriodSeconds: z.number().min(0),
  startIntervalSeconds: z.number().positive(),
  retries: z.int().positive(),
});
export type HealthCheck = z.infer<typeof HealthCheck>;

const HealthCheckEntry = z.string().transform((json, context) => {
  try {
    return JSON.parse(json);
  } catch {
    context.addIssue("is not JSON");
  }
});

export const Manifest = z.object({
  /** Absolute in an image. For one boot it may be a name, which is looked for in `PATH`. */
  program: text.min(1),
  /** The whole argument vector, the program's name included. */
  args: z.array(text),
  /** How many of those stay when others are given at boot: the ENTRYPOINT's. By default, one. */
  fixedArgs: z.int().min(0).optional(),
  env: Environment,
  workdir: text.startsWith("/"),
  uid: z.int().min(0),
  gid: z.int().min(0),
  /** Supplementary groups. */
  groups: z.array(z.int().min(0)).optional(),
  cpus: z.int().min(1),
  variant: KernelVariant,
  /** The number of the signal that the power button sends. By default, SIGTERM's. */
  stopSignal: z.int().min(1).max(64).optional(),
  healthCheck: HealthCheck.optional(),
  /** The paths that a Dockerfile declares with VOLUME. */
  volumes: z.array(text.startsWith("/")).optional(),
  /** What its kernel can do that older ones of its variant cannot. See {@link featuresOf}. */
  features: z.array(text).optional(),
  /** The length that the root filesystem would have if it were not compressed. */
  unpackedBytes: z.int().min(0).max(MAX_IMAGE_BYTES).optional(),
  /** Compiled rules, from formats/firewall. */
  firewall: text.optional(),
  /** Set for one boot, and never in an image. */
  trace: z.enum(["calls", "paths", "counts", "profile"]).optional(),
});
export type Manifest = z.infer<typeof Manifest>;

export interface ImageLayout {
  manifest: Manifest;
  /** Where the root filesystem lies in the image file. Both are multiples of 4096. */
  root: { offset: number; bytes: number };
  /** What lies between the manifest and the root: a text that the kernel does not read, and then NULs. */
  notes?: { offset: number; bytes: number };
  /** The physical address at which the loaded image ends. A guest needs more memory than this. */
  loadedEnd: number;
  /** Whether its kernel can leave the root filesystem on a disk. */
  canPage?: boolean;
}

/** The variants that can mount volumes. */
export const VOLUME_VARIANTS: KernelVariant[] = ["volumes", "full"];

/** Of today's kernel of that variant. */
export function featuresOf(variant: KernelVariant): string[] {
  if (variant === "minimal") return [];
  if (variant === "router") return ["nat", "vmxnet3"];
  return [...(VOLUME_VARIANTS.includes(variant) ? ["volumes"] : []), "channel", "vmxnet3"];
}

/** A smaller root is loaded sooner than it is paged, and saves little. */
const LEAST_PAGED_BYTES = 1 << 20;

/** Whether its root filesystem is left on a disk, where there is one. */
export function isPaged({ canPage, root }: ImageLayout): boolean {
  return canPage === true && root.bytes > LEAST_PAGED_BYTES;
}

export function roundUp(value: number, multiple: number): number {
  return Math.ceil(value / multiple) * multiple;
}

export function encodeManifest(manifest: Manifest): Uint8Array {
  const { program, args, env, workdir, uid, gid, cpus, variant } = Manifest.parse(manifest);
  const entries = [
    FIRST_ENTRY,
    `program=${program}`,
    ...args.map((arg) => `arg=${arg}`),
    ...Object.entries(env).map(([name, value]) => `env=${name}=${value}`),
    ...Object.entries({ workdir, uid, gid, cpus, variant }).map(([key, value]) => `${key}=${value}`),
    ...(manifest.groups ?? []).map((group) => `group=${group}`),
    ...(manifest.fixedArgs === undefined ? [] : [`fixedargs=${manifest.fixedArgs}`]),
    ...(manifest.stopSignal ? [`stopsignal=${manifest.stopSignal}`] : []),
    ...(manifest.healthCheck ? [`healthcheck=${JSON.stringify(manifest.healthCheck)}`] : []),
    ...(manifest.volumes ?? []).map((path) => `volume=${path}`),
    ...(manifest.features ?? []).map((feature) => `feature=${feature}`),
    ...(manifest.unpackedBytes ? [`unpacked=${manifest.unpackedBytes}`] : []),
    ...(manifest.firewall ? [`firewall=${manifest.firewall}`] : []),
    ...(manifest.trace ? [`trace=${manifest.trace}`] : []),
  ];
  return new TextEncoder().encode(`${entries.join("\0")}\0`);
}

function invalid(cause: string): UnikilnError {
  return new UnikilnError("invalid_image", `${cause}. Make an image with \`unikiln build\`.`);
}

function splitAtEquals(entry: string): [string, string] {
  const [key = "", ...rest] = entry.split("=");
  return [key, rest.join("=")];
}

export function decodeManifest(bytes: Uint8Array): Manifest {
  const [first, ...rest] = new TextDecoder().decode(bytes).split("\0");
  if (first !== FIRST_ENTRY) throw invalid("The image's manifest is of an unknown version");
  const entries = rest.map(splitAtEquals);
  const all = (key: string): string[] => entries.filter(([name]) => name === key).map(([, value]) => value);
  const stored = Manifest.extend({ healthCheck: HealthCheckEntry.pipe(HealthCheck).optional() });
  const parsed = stored.safeParse({
    program: all("program")[0],
    args: all("arg"),
    env: Object.fromEntries(all("env").map(splitAtEquals)),
    workdir: all("workdir")[0] ?? "/",
    uid: Number(all("uid")[0] ?? 0),
    gid: Number(all("gid")[0] ?? 0),
    ...(all("group").length > 0 && { groups: all("group").map(Number) }),
    cpus: Number(all("cpus")[0] ?? 1),
    variant: all("variant")[0],
    ...(all("fixedargs").length > 0 && { fixedArgs: Number(all("fixedargs")[0]) }),
    ...(all("stopsignal").length > 0 && { stopSignal: Number(all("stopsignal")[0]) }),
    ...(all("healthcheck").length > 0 && { healthCheck: all("healthcheck")[0] }),
    ...(all("volume").length > 0 && { volumes: all("volume") }),
    ...(all("feature").length > 0 && { features: all("feature") }),
    ...(all("unpacked").length > 0 && { unpackedBytes: Number(all("unpacked")[0]) }),
    ...(all("firewall").length > 0 && { firewall: all("firewall")[0] }),
    ...(all("trace").length > 0 && { trace: all("trace")[0] }),
  });
  if (!parsed.success)
    throw invalid(`The image's manifest has a bad ${String(parsed.error.issues[0]?.path[0])}`);
  return parsed.data;
}

/** Everything in the payload before the root filesystem: the header, the manifest, the notes and padding. */
export function encodePayloadHead(manifest: Manifest, rootBytes: number, notes: string = ""): Uint8Array {
  const [entries, noted] = [encodeManifest(manifest), new TextEncoder().encode(notes)];
  const head = new Uint8Array(roundUp(PAYLOAD_HEADER_BYTES + entries.length + noted.length, PAGE_BYTES));
  const view = viewOf(head);
  head.set(new TextEncoder().encode(MAGIC));
  view.setUint32(8, FORMAT_VERSION, true);
  view.setUint32(12, entries.length, true);
  view.setBigUint64(16, BigInt(head.length), true);
  view.setBigUint64(ROOT_BYTES_AT, BigInt(rootBytes), true);
  head.set(entries, PAYLOAD_HEADER_BYTES);
  head.set(noted, PAYLOAD_HEADER_BYTES + entries.length);
  return head;
}

/** Finds the parts of an image. Throws `invalid_image` if the file is not a whole one. */
export async function readImageLayout(read: ReadAt): Promise<ImageLayout> {
  const notAnImage = invalid("This file is not a Unikiln image");
  const truncated = invalid("This image is cut short");
  const head = await read(0, ELF_HEADER_BYTES);
  if (isSnapshotHead(head)) throw invalid("This file is a snapshot, which only `unikiln run` takes");
  const elf = decodeElfHeader(head);
  if (!elf) throw notAnImage;
  const segments = await readSegments(read, elf);
  if (!segments) throw truncated;
  const payload = segments.findLast((segment) => segment.type === PT_LOAD);
  if (!payload || payload.fileBytes < PAYLOAD_HEADER_BYTES) throw notAnImage;
  if ((await read(payload.offset + payload.fileBytes - 1, 1)).length === 0) throw truncated;

  const header = await read(payload.offset, PAYLOAD_HEADER_BYTES);
  if (new TextDecoder().decode(header.subarray(0, MAGIC.length)) !== MAGIC) throw notAnImage;
  const view = viewOf(header);
  const version = view.getUint32(8, true);
  if (version !== FORMAT_VERSION)
    throw invalid(`This image has format ${version}, which this Unikiln cannot read`);
  const manifestBytes = view.getUint32(12, true);
  const rootOffset = Number(view.getBigUint64(16, true));
  const rootBytes = Number(view.getBigUint64(ROOT_BYTES_AT, true));
  const notesOffset = PAYLOAD_HEADER_BYTES + manifestBytes;
  if (notesOffset > rootOffset || rootOffset + rootBytes > payload.fileBytes) {
    throw invalid("This image is damaged");
  }
  const note = segments.find((segment) => segment.type === PT_NOTE);
  const elfNotes =
    note && new TextDecoder().decode(await read(note.offset, Math.min(note.fileBytes, PAGE_BYTES)));
  return {
    ...(elfNotes?.includes(PAGING_NOTE) && { canPage: true }),
    manifest: decodeManifest(await read(payload.offset + PAYLOAD_HEADER_BYTES, manifestBytes)),
    root: { offset: payload.offset + rootOffset, bytes: rootBytes },
    notes: { offset: payload.offset + notesOffset, bytes: rootOffset - notesOffset },
    loadedEnd: Number(payload.physicalAddress + payload.memoryBytes),
  };
}
