/** What `unikiln inspect`, the API and a build's page tell about an image. All of it is read from the image itself. */
import { join } from "shlex";
import { z } from "zod";
import { ImageDetails, type Part, partName, totalOf } from "./build.ts";
import { decodeElfHeader, ELF_HEADER_BYTES, PT_LOAD, type ReadAt, readSegments } from "./elf.ts";
import { Manifest, readImageLayout } from "./image.ts";

/** Its fields have the names that `unikiln build --json` gives them. */
export const Inspection = z.object({
  sha256: z.string(),
  bytes: z.int(),
  ...ImageDetails.pick({
    variant: true,
    kernelVersion: true,
    kernelBytes: true,
    rootBytes: true,
    contents: true,
  }).shape,
  manifest: Manifest,
});
export type Inspection = z.infer<typeof Inspection>;

/** Of an image's kernel, which is all that precedes the payload. Its version is a digest of its loaded segments. */
export async function readKernelFacts(
  read: ReadAt,
): Promise<Pick<Inspection, "kernelVersion" | "kernelBytes">> {
  const header = decodeElfHeader(await read(0, ELF_HEADER_BYTES));
  const segments = ((header && (await readSegments(read, header))) ?? []).filter(
    ({ type }) => type === PT_LOAD,
  );
  const kernelBytes = segments.pop()?.offset ?? 0;
  const head = new Uint8Array(await read(0, kernelBytes));
  const loaded = new Blob(segments.map(({ offset, fileBytes }) => head.subarray(offset, offset + fileBytes)));
  const digest = new DataView(await crypto.subtle.digest("SHA-256", await loaded.arrayBuffer()));
  return { kernelVersion: digest.getBigUint64(0).toString(16).padStart(16, "0").slice(0, 12), kernelBytes };
}

/** `known` is what takes a reading of the whole file, and so is kept by the service. */
export async function inspect(
  read: ReadAt,
  { sha256, bytes, contents }: Pick<Inspection, "sha256" | "bytes" | "contents">,
): Promise<Inspection> {
  const { manifest, root } = await readImageLayout(read);
  const kernel = await readKernelFacts(read);
  return { sha256, bytes, variant: manifest.variant, ...kernel, rootBytes: root.bytes, contents, manifest };
}

/** The settings that an image boots with, in words. One that has several values has a line for each. */
export function describeSettings(manifest: Manifest): [name: string, lines: string[]][] {
  const { program, args, env, workdir, uid, gid, groups, cpus, stopSignal, healthCheck, volumes } = manifest;
  const firewall = manifest.firewall ? ["Compiled into the image"] : [];
  if (manifest.variant === "router") return [["Firewall rules", firewall]];
  const settings: [string, string[]][] = [
    ["Command", [join(args)]],
    ["Program", program === args[0] ? [] : [program]],
    ["Working folder", [workdir]],
    ["User", [`${uid}:${gid}${groups?.length ? `, and groups ${groups.join(", ")}` : ""}`]],
    ["Environment", Object.entries(env).map((variable) => variable.join("="))],
    ["vCPUs", [`${cpus}`]],
    ["Volumes", volumes ?? []],
    ["Stop signal", stopSignal ? [`${stopSignal}`] : []],
    [
      "Health check",
      healthCheck ? [`${join(healthCheck.command)}, every ${healthCheck.intervalSeconds} s`] : [],
    ],
    ["Firewall rules", firewall],
  ];
  return settings.filter(([, lines]) => lines.length > 0);
}

export interface Share {
  name: string;
  bytes: number;
  files?: number;
  isKernel?: boolean;
}

export function sharesOf(parts: Part[]): Share[] {
  return parts.map((part) => ({ ...part, name: partName(part) }));
}

/** What takes the space of an image of `bytes`. */
export function spaceOf(
  bytes: number,
  { kernelBytes, contents }: Pick<ImageDetails, "kernelBytes" | "contents">,
): Share[] {
  const rest = bytes - kernelBytes - totalOf(contents, "bytes");
  return [
    { name: "The kernel", bytes: kernelBytes, isKernel: true },
    ...(rest > 0 ? [{ name: "Names, folders and padding", bytes: rest }] : []),
    ...sharesOf(contents),
  ];
}
