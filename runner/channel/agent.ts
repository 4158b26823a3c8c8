/** Puts the agent of runner/agent into one boot. No image holds it, and no benchmark asks for it. */
import { readFile } from "node:fs/promises";
import { agentPath } from "../../host/paths.ts";
import { requireBuilt } from "../../host/tools.ts";
import { archiveOf } from "../baseline/initramfs.ts";
import type { Image } from "../image.ts";
import { linux } from "../targets/linux.ts";
import type { Boot, Target } from "../targets/target.ts";
import { unikernel } from "../targets/unikernel.ts";
import type { TerminalSize } from "./job.ts";

export interface AgentRequest {
  /** The program's standard input. With a size, that and its outputs are a terminal. */
  input: "none" | "pipe" | TerminalSize;
}

interface Carrier {
  /** Whether the target can run the agent with the image's own kernel. */
  fits(image: Image): boolean;
  /** Gives what is added to the end of the boot module. */
  pack(executable: Uint8Array): Uint8Array;
}

/** The targets that can run it. */
export const CARRIERS: ReadonlyMap<Target, Carrier> = new Map<Target, Carrier>([
  [
    unikernel,
    {
      fits: ({ manifest }) => manifest.features?.includes("channel") ?? false,
      pack: (executable) => executable,
    },
  ],
  // Linux unpacks each archive of its module in turn.
  [linux, { fits: () => true, pack: (executable) => archiveOf([], [["/agent", executable]]) }],
]);

export function agentFile(): string {
  return requireBuilt(agentPath, "The agent of `unikiln run`");
}

/** The parameters are those of docs/image-format.md. */
export async function addAgent(boot: Boot, target: Target, { input }: AgentRequest): Promise<Boot> {
  const carrier = CARRIERS.get(target);
  if (!carrier || !boot.module) return boot;
  const executable = await readFile(agentFile());
  const settings =
    typeof input === "string" ? { input } : { input: "terminal", rows: input.rows, columns: input.columns };
  const parameters = Object.entries({ agent: executable.length, ...settings });
  return {
    ...boot,
    module: Buffer.concat([boot.module, carrier.pack(executable)]),
    parameters: [...boot.parameters, ...parameters.map(([name, value]) => `unikiln.${name}=${value}`)],
  };
}
