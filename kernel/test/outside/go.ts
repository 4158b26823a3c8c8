// The tests of Go's standard library, compiled by this machine's Go.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { runChecked } from "../../../host/child.ts";
import { type Event, outsideDir, type Suite } from "./suite.ts";

const PACKAGES = ["os", "os/exec", "os/signal", "syscall", "net", "net/http", "time", "sync"];
/** Besides a package's own folder, its tests read these. */
const SHARED = ["src/go.mod", "src/testdata", "lib/time"];
const GUEST_ROOT = "/usr/local/go";

const KINDS: Record<string, Event["kind"]> = {
  LIST: "listed",
  RUN: "start",
  CONT: "start",
  PAUSE: "pause",
  PASS: "pass",
  FAIL: "fail",
  SKIP: "skip",
};

async function go(...args: string[]): Promise<string> {
  return (await runChecked(["env", "CGO_ENABLED=0", "GOWORK=off", "go", ...args])).trim();
}

function goSuite(path: string): Suite {
  const program = `/app/${path.replace("/", "-")}.test`;
  return {
    name: `go/${path}`,
    release: async () => (await go("env", "GOVERSION")).replace(/^(go\d+\.\d+).*/, "$1"),
    version: () => go("env", "GOVERSION"),
    async files() {
      const compiled = join(outsideDir, await this.version(), program);
      if (!existsSync(compiled)) await go("test", "-c", "-trimpath", "-vet=off", "-o", compiled, path);
      const root = await go("env", "GOROOT");
      const sources = [...SHARED, `src/${path}`].map((name) => ({
        host: join(root, name),
        guest: `${GUEST_ROOT}/${name}`,
      }));
      return [...sources, { host: compiled, guest: program }];
    },
    command(tests) {
      const list = `${program} -test.list '^(Test|Example|Fuzz)' | sed 's/^/\x16=== LIST /'`;
      const chosen = tests ? `-test.run '^(${tests.join("|")})$'` : "";
      const run = `exec ${program} -test.short -test.v=test2json ${chosen}`;
      return `export GOROOT=${GUEST_ROOT}; cd $GOROOT/src/${path}; ${tests ? "" : `${list};`} ${run}`;
    },
    // With `-test.v=test2json`, a control character marks the lines that the framework itself writes.
    parse(line) {
      const framed = line.split("\x16")[1] ?? "";
      const [, word = "", test, part] = /^ *(?:===|---) (\w+):? +([^/ ]+)(?:\/(\S+))?/.exec(framed) ?? [];
      const kind = KINDS[word];
      return kind && test ? { kind, test, part } : undefined;
    },
  };
}

export const GO_SUITES: Suite[] = PACKAGES.map(goSuite);
