// CPython's own tests, from Debian's libpython3.11-testsuite.

import { stat } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { debianRoot, testDir } from "../debian.ts";
import type { Event, Suite } from "./suite.ts";

const MODULES = "os posix socket select epoll mmap signal threading subprocess asyncio".split(" ");
const DRIVER = "/app/run_module.py";

function pythonSuite(module: string): Suite {
  return {
    name: `python/${module}`,
    release: async () => "python3.11",
    version: async () =>
      (await stat(join(await debianRoot("base"), "usr/bin/python3.11"))).mtime.toISOString(),
    files: async () => [{ host: join(testDir, "outside", "run_module.py"), guest: DRIVER }],
    // The names themselves would pass the limit on a variable's length.
    command: (tests = []) => `exec python3 ${DRIVER} ${module} ${tests.map((test) => crc32(test)).join(",")}`,
    parse(line) {
      const [, kind, test, part] = /^@@ (listed|start|pass|fail|skip) (\S+)(?: (.+))?/.exec(line) ?? [];
      return test ? { kind: kind as Event["kind"], test, part } : undefined;
    },
  };
}

export const PYTHON_SUITES: Suite[] = MODULES.map(pythonSuite);
