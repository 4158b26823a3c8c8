// Pushes images to an OCI registry and pulls them back, through the program in builder/registry.
// A pulled file gets its name only once its digest has been verified and it has been read as an image.

import { open } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { type ErrorCode, UnikilnError } from "../core/errors.ts";
import { type ImageLayout, MAX_IMAGE_BYTES, readImageLayout } from "../core/image.ts";
import { fullName, type Reference } from "../core/reference.ts";
import { runChecked } from "../host/child.ts";
import { cacheHome } from "../host/environment.ts";
import { registryToolPath } from "../host/paths.ts";
import { readerOf } from "../host/read-at.ts";
import { requireBuilt } from "../host/tools.ts";
import { replaceAtomically } from "./output.ts";

export interface Transfer {
  reference: Reference;
  /** The image's file. */
  path: string;
  /** In the format of Docker's config.json. The first that knows the registry counts. */
  loginFiles: string[];
  signal?: AbortSignal;
}

const Outcome = z.union([
  z.object({ digest: z.string() }),
  z.object({ error: z.string(), cause: z.string().default("") }),
]);

function explain(cause: string, error: string, reference: Reference): [ErrorCode, string] {
  const { registry } = reference;
  const words = error.replace(/^(?:[A-Z]+ |[A-Z][a-z]+ )"[^"]*": /, "");
  const known: Record<string, [ErrorCode, string]> = {
    absent: ["not_found", "the registry has no such image. Check the name and the tag"],
    denied: [
      "unauthorized",
      `the registry refused. Check the name, and log in with \`docker login ${registry}\``,
    ],
    logins: [
      "invalid_config",
      `${words}. That file must be JSON in UTF-8, with no byte-order mark, and any helper that it names must be installed`,
    ],
    unreachable: [
      "unavailable",
      `the registry cannot be reached (${words}). Check its address, and your network`,
    ],
    container: [
      "invalid_image",
      `it is a container image. Make it bootable with \`unikiln build ${fullName(reference)} -o IMAGE\``,
    ],
    foreign: ["invalid_image", "it is an artifact that `unikiln push` did not make"],
    damaged: ["invalid_image", `${words}. Push it again`],
    reference: ["invalid_request", words],
  };
  return known[cause] ?? ["unavailable", words];
}

/** Gives the digest of the artifact's manifest. */
async function transfer(action: "push" | "pull", job: Transfer, config?: object): Promise<string> {
  const { reference, path: file, loginFiles, signal } = job;
  const name = fullName(reference);
  const input = JSON.stringify({
    action,
    reference: name,
    file,
    maxBytes: MAX_IMAGE_BYTES,
    config,
    loginFiles,
  });
  const tool = requireBuilt(registryToolPath, "The client for registries");
  const outcome = Outcome.parse(JSON.parse(await runChecked([tool], { input, signal })));
  if ("digest" in outcome) return outcome.digest;
  const [code, why] = explain(outcome.cause, outcome.error, reference);
  throw new UnikilnError(code, `Cannot ${action} ${name}: ${why}.`);
}

/** The config leaves out the arguments and variables, since registries show it to those who browse them. */
export function pushImage(job: Transfer, { manifest }: ImageLayout): Promise<string> {
  return transfer("push", job, {
    architecture: "amd64",
    kernel: manifest.variant,
    program: manifest.program,
  });
}

export async function pullImage(job: Transfer): Promise<string> {
  let digest = "";
  await replaceAtomically(job.path, async (partial) => {
    const file = await open(partial, "wx+");
    try {
      digest = await transfer("pull", { ...job, path: partial });
      await readImageLayout(readerOf(file));
    } finally {
      await file.close();
    }
  });
  return digest;
}

/** Where the pulled copy of a reference is kept. Default volumes are named after this path, so it must not change. */
export function localCopyOf({ registry, repository, version }: Reference): string {
  return join(cacheHome(), "images", registry, `${repository}${version}.img`);
}
