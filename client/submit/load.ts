/** Finds what a load command needs on a service, where none of this machine's files are. */
import { statSync } from "node:fs";
import { posix } from "node:path";
import { UnikilnError } from "../../core/errors.ts";
import { parseInput } from "../config/input.ts";
import type { InputRequest } from "./inputs.ts";
import type { SubmitRequest } from "./request.ts";

/** What `--load-from` names, or else the file that the command starts with. Absent if there is no command. */
export function loadInputOf({ settings: { load }, loadFrom }: SubmitRequest): InputRequest | undefined {
  if (load === undefined) return undefined;
  if (loadFrom !== undefined) return { input: parseInput(loadFrom) };
  const [, , quoted, bare] = /^\s*(?:(["'])(.*?)\1|(\S+))/.exec(load) ?? [];
  const path = quoted ?? bare ?? "";
  if (path.includes("/") && statSync(path, { throwIfNoEntry: false })?.isFile())
    return { input: { path }, settings: { programPath: posix.resolve("/app", path) } };
  throw new UnikilnError(
    "invalid_config",
    "A service runs the load command among files that you upload. Start it with the path of a program or script, such as ./load.sh, or give --load-from with a Dockerfile, folder or image that has its tools.",
  );
}
