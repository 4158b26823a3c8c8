/** `unikiln push` and `unikiln pull`, and the references that other commands take in place of a file. */
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { checkOutput, copyAtomically } from "../builder/output.ts";
import { localCopyOf, pullImage, pushImage } from "../builder/registry.ts";
import { fileError } from "../client/files/file-error.ts";
import { note, print } from "../client/terminal.ts";
import { sizeText } from "../core/build.ts";
import { invalidConfig } from "../core/errors.ts";
import { fullName, namesRegistry, parseReference, type Reference } from "../core/reference.ts";
import { withImage } from "../runner/image.ts";
import { loginFiles } from "./build-secrets.ts";
import { untilInterrupted } from "./run-options.ts";

const EXAMPLE = "registry.example.com/team/api:1.2";

function requireReference(text: string): Reference {
  const reference = parseReference(text);
  if (reference) return reference;
  throw new InvalidArgumentError(
    `Write it as [REGISTRY/]NAME[:TAG], with the name in lower case: ${EXAMPLE}.`,
  );
}

/** With neither a tag nor a registry, it is more likely a mistyped path. So it is if it starts with a folder. */
function referenceIn(text: string): Reference | undefined {
  if (existsSync(text) || existsSync(text.replace(/\/.*/s, "/")) || /\.(img|snap\w*)$/.test(text))
    return undefined;
  return text.includes(":") || namesRegistry(text) ? parseReference(text) : undefined;
}

export function isReference(text: string): boolean {
  return referenceIn(text) !== undefined;
}

/** Pulls to `output`, or else to the reference's local copy. Gives the path. */
async function pull(reference: Reference, output: string | undefined, signal?: AbortSignal): Promise<string> {
  const path = output ?? localCopyOf(reference);
  if (output === undefined) {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 }).catch((error: unknown) => {
      throw fileError(error, "write", path);
    });
  }
  await checkOutput(path, []);
  note(`Pulling ${fullName(reference)}.`);
  note(`Digest: ${await pullImage({ reference, path, loginFiles: loginFiles(), signal })}`);
  return path;
}

/** The file that a command's IMAGE stands for. As in Docker, a reference is pulled only if it has no local copy. */
export async function locateImage(text: string, signal?: AbortSignal): Promise<string> {
  const reference = referenceIn(text);
  if (!reference) return text;
  return existsSync(localCopyOf(reference)) ? localCopyOf(reference) : pull(reference, undefined, signal);
}

async function push(image: string, reference: Reference, signal: AbortSignal): Promise<void> {
  if (reference.version.startsWith("@"))
    throw invalidConfig("The registry gives an image its digest. Push it under a tag.");
  const path = await locateImage(image, signal);
  const job = { reference, path, loginFiles: loginFiles(), signal };
  const digest = await withImage(path, async (layout) => {
    note(`Pushing ${sizeText(layout.bytes)} to ${fullName(reference)}.`);
    return pushImage(job, layout);
  });
  // As after `docker push`, the tag must not go on meaning an older image on this machine.
  if (existsSync(localCopyOf(reference))) await copyAtomically(path, localCopyOf(reference));
  print(fullName({ ...reference, version: `@${digest}` }));
}

export function registerPush(program: Command): void {
  program
    .command("push")
    .description("send an image to an OCI registry, and print its reference by digest")
    .argument("<image>", "an image from `unikiln build`, or a reference to one")
    .argument("<reference>", `its name in the registry, as in ${EXAMPLE}`, requireReference)
    .action((image: string, reference: Reference) =>
      untilInterrupted((signal) => push(image, reference, signal)),
    );
}

export function registerPull(program: Command): void {
  program
    .command("pull")
    .description("fetch an image from an OCI registry, and print its path")
    .argument("<reference>", `as in ${EXAMPLE}, or with @sha256:... in place of the tag`, requireReference)
    .option("-o, --output <file>", "where to write it (default: the local copy that `run REFERENCE` boots)")
    .action((reference: Reference, { output }: { output?: string }) =>
      untilInterrupted(async (signal) => print(await pull(reference, output, signal))),
    );
}
