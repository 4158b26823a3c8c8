import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { packageRoot } from "../../host/paths.ts";

/** Compiles a server that executes four more instructions a request for each added round, in `added_work`. */
export function buildGateServer(output: string, addedRounds = 0): string {
  const source = join(packageRoot, "scripts", "gate-trials", "server.c");
  const added = addedRounds > 0 ? [`-DADDED_ROUNDS=${addedRounds}`] : [];
  execFileSync("gcc", ["-static", "-O2", "-fno-omit-frame-pointer", ...added, source, "-o", output]);
  return output;
}
