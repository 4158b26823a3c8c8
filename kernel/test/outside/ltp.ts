// The `syscalls` tests of the Linux Test Project, from a folder into which the user has installed them.
// They change the clock, mounts and limits of the machine that they run on, so they are only ever run in a guest.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { invalidConfig } from "../../../core/errors.ts";
import { testDir } from "../debian.ts";
import type { Event, Suite } from "./suite.ts";

const DRIVER = "/app/run_ltp.sh";
const TIMEOUT_SECONDS = 90;
/** The bit of a test's exit status that says "skipped". */
const TCONF = 32;

/** The tests of LTP's own list whose programs are in the folder. */
function testsIn(folder: string): string[] {
  const lines = readFileSync(join(folder, "runtest", "syscalls"), "utf8").matchAll(/^(\w\S*)\s+(\S+)/gm);
  return [...lines].flatMap(([, test = "", program = ""]) =>
    existsSync(join(folder, "testcases", "bin", program)) ? [test] : [],
  );
}

export function parseLtp(line: string): Event | undefined {
  const [, test, word = ""] = /^@@ (\S+) (start|skip|\d+)$/.exec(line) ?? [];
  if (!test) return undefined;
  if (word === "start") return { kind: "start", test };
  if (word === "skip") return { kind: "skip", test, part: "a case" };
  return { kind: word === "0" ? "pass" : Number(word) === TCONF ? "skip" : "fail", test };
}

/** `folder` is the prefix that LTP was installed with. */
export function ltpSuite(folder: string): Suite {
  for (const part of ["Version", "runtest/syscalls", "testcases/bin"]) {
    if (!existsSync(join(folder, part)))
      throw invalidConfig(`${folder} is not an installed LTP: it has no ${part}.`);
  }
  const release = async (): Promise<string> => `ltp${readFileSync(join(folder, "Version"), "utf8").trim()}`;
  return {
    name: "ltp/syscalls",
    root: "stress",
    batches: { tests: testsIn(folder), size: 50, guests: 3, patienceSeconds: TIMEOUT_SECONDS + 30 },
    release,
    version: release,
    files: async () => [
      { host: join(testDir, "outside", "run_ltp.sh"), guest: DRIVER },
      { host: join(folder, "runtest", "syscalls"), guest: "/opt/ltp/runtest/syscalls" },
      { host: join(folder, "testcases"), guest: "/opt/ltp/testcases" },
    ],
    command: (tests = []) => `exec sh ${DRIVER} ${TIMEOUT_SECONDS} ${tests.join(" ")}`,
    parse: parseLtp,
  };
}
