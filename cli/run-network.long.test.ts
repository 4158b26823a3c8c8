/** What reaches a guest of `unikiln run`, and what it can reach. All of it stays in the test's own namespaces. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { imageOf, program, TARGETS } from "../runner/test/fixtures.ts";
import { eventually, newUser, shellImage } from "./test/guests.ts";
import { FAR, NEAR, startOffice } from "./test/office.ts";

const office = await startOffice();
const { home, unikiln, succeeds, start } = newUser(office.onHost);
const image = await shellImage();
const [LOOPBACK_PORT, OTHER_PORT] = [7001, 7002];

const server = (address: string, port: number, words: string) => [
  ...[process.execPath, "-e"],
  `require("http").createServer((_, r) => r.end("${words}\\n")).listen(${port}, "${address}", () => console.log("up"))`,
];
await office.serve("far", server(FAR, 80, "far away"), /up/);
await office.serve("host", server("127.0.0.1", LOOPBACK_PORT, "loopback"), /up/);
await office.serve("host", server("127.0.0.1", OTHER_PORT, "private"), /up/);

/** Prints each reply, or `closed` for a connection that fails at once, or `slow`. */
const fetching = (...places: string[]): string =>
  `for place in ${places.join(" ")}; do timeout 20 wget -qO- http://$place/ || { [ $? = 1 ] && echo closed || echo slow; }; done`;

describe.each(TARGETS)("on %s", (target) => {
  const sh = (script: string, ...flags: string[]) => [
    ...["run", image, "--target", target, ...flags],
    ...["--", "sh", "-c", script],
  ];

  test("with no flag a connection and a lookup fail at once, and the report names the flags", async () => {
    const { stdout, stderr } = await unikiln(
      ...sh(fetching(FAR, "db.example.test", `host.docker.internal:${LOOPBACK_PORT}`)),
    );
    expect(stdout).toBe("closed\n".repeat(3));
    expect(stderr).toContain(`reach ${FAR}:80, but the guest has no way out. Run it with --egress.`);
    expect(stderr).toContain(
      "looked up db.example.test, but the guest has no way out. Run it with --egress.",
    );
    expect(stderr).toContain(`--host-port ${LOOPBACK_PORT}`);
  });

  test("--egress reaches another machine by name, and of the host's loopback only the port that is named", async () => {
    const toLoopback = ["host.docker.internal", "198.51.100.2", "0.0.0.0", NEAR].map(
      (it) => `${it}:${OTHER_PORT}`,
    );
    const script = fetching("db.example.test", `host.docker.internal:${LOOPBACK_PORT}`, ...toLoopback);
    expect(await succeeds(...sh(script, "--egress", "--host-port", `${LOOPBACK_PORT}`))).toBe(
      `far away\nloopback\n${"closed\n".repeat(4)}`,
    );
  });

  test("-p listens on loopback alone, unless it is given an address", async () => {
    const ports = ["8001:80", `${NEAR}:8002:80`, "[::1]:8003:80"].flatMap((it) => ["-p", it]);
    const { child } = start(...sh("cd /tmp; echo hello >index.html; exec httpd -f", ...ports));
    await eventually(() => office.get("host", "http://127.0.0.1:8001/")).toBe("hello\n");
    expect(await office.get("host", "http://[::1]:8003/")).toBe("hello\n");
    expect(await office.get("far", `http://${NEAR}:8002/`)).toBe("hello\n");
    expect(await office.get("far", `http://${NEAR}:8001/`)).toBe("");
    expect((await unikiln(...sh("true", "-p", "8001:80"))).stderr).toContain("Port 8001 is in use");
    await child.stop("SIGTERM", 60_000);
  });

  test("UDP comes in by -p, and goes out by --egress", async () => {
    const echo = await imageOf({ path: program("udp-echo") });
    const { child } = start("run", echo, "--target", target, "-p", `${NEAR}:7000:7000/udp`);
    await eventually(() => office.run("far", [program("udp-echo"), NEAR])).toBe("200 done\n");
    expect(await succeeds("run", echo, "--target", target, "--egress", "--", NEAR)).toBe("200 done\n");
    await child.stop("SIGTERM", 60_000);
  });

  test("the companions of a unikiln.yaml are started, and need no --egress", async () => {
    writeFileSync(join(home, "seed.txt"), "SET colour green\n");
    writeFileSync(join(home, "unikiln.yaml"), "companions:\n  redis: { seed: seed.txt }\n");
    const script = "printf 'GET colour\\r\\nQUIT\\r\\n' | nc redis 6379";
    expect(await succeeds(...sh(script, "--config", "unikiln.yaml"))).toContain("green");
  });
});
