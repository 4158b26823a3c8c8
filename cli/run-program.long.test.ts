/** What `unikiln run` gives a program in the foreground: input, a terminal, arguments, variables and signals. */
import { createHash, randomBytes } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { cliPath } from "../host/paths.ts";
import { TARGETS } from "../runner/test/fixtures.ts";
import { eventually, newUser, shellImage } from "./test/guests.ts";

const { home, unikiln, feeding, succeeds, start, watch } = newUser();
const image = await shellImage();
const STUBBORN = "trap 'echo asked' TERM; echo ready; while :; do sleep 1 & wait; done";

describe.each(TARGETS)("on %s", (target) => {
  const sh = (script: string, ...flags: string[]) => [
    ...["run", image, "--target", target, ...flags],
    ...["--", "sh", "-c", script],
  ];

  test("input arrives whole, beyond the channel's window, and then its end", async () => {
    const input = randomBytes(3 << 20);
    expect(await feeding(input, ...sh("sha256sum /dev/stdin; wc -c"))).toMatchObject({
      exitCode: 0,
      stdout: `${createHash("sha256").update(input).digest("hex")}  /dev/stdin\n0\n`,
      stderr: "",
    });
  });

  test("a program that reads only a line ends, with its status, while its input is still open", async () => {
    const { child, said } = start(...sh("read line; echo got $line; exit 3"));
    child.stdin.write(`one\n${"x".repeat(1 << 20)}`);
    expect([(await child.exited).exitCode, said.stdout]).toEqual([3, "got one\n"]);
  });

  test("-t is a terminal of the window's size, on which Ctrl-C is a key", async () => {
    const script = `stty size; tty; read line; echo got $line >&2; trap "exit 5" INT; echo ready; while :; do sleep 1; done`;
    const command = [cliPath, ...sh(script, "-t")].map((word) => `'${word}'`).join(" ");
    // `script` may drop the last lines of a command that has ended, so this one stays.
    const terminal = [
      "script",
      "-qec",
      `stty rows 31 cols 101; ${command}; echo status $?; stty -a; read _`,
      "/dev/null",
    ];
    const { child, said, says } = watch(terminal);
    await says("/dev/pts/0\r\n");
    child.stdin.write("onx\x7fe\r");
    await says("got one\r\nready\r\n");
    child.stdin.write("\x03");
    await says("icanon");
    await child.kill();
    expect(said.stdout).toMatch(/^31 101\r\n.*status 5\r\n.* icanon /s);
  });

  test("a second signal kills a program that outstays the first", async () => {
    const { child, says } = start(...sh(STUBBORN, "--stop-timeout", "1000"));
    await says("ready");
    child.process.kill("SIGINT");
    await says("asked");
    await sleep(200);
    child.process.kill("SIGINT");
    expect((await child.exited).exitCode).toBe(137);
  });

  test("the grace period's end kills it, and the report says so", async () => {
    const { child, says } = start(...sh(STUBBORN, "--stop-timeout", "1"));
    await says("ready");
    child.process.kill("SIGTERM");
    expect((await child.exited).exitCode).toBe(137);
    await says("asked");
    await says("--stop-timeout says how long");
  });

  test("--cpus and the arguments need no rebuild, and the program never meets the agent", async () => {
    const script = `nproc; kill -TERM -1; wait; cat; printf '[%s]' "$@"`;
    const finished = await feeding("input\n", ...sh(script, "--cpus", "2"), "name", "two words", "", "-p");
    expect(finished).toMatchObject({ exitCode: 0, stdout: "2\ninput\n[two words][][-p]" });
  });

  test("a secret by name or from a file reaches the program, and is on no command line", async () => {
    const secret = randomBytes(12).toString("hex");
    writeFileSync(join(home, "app.env"), `TOKEN=${secret}\r\nexport MODE="from file"\r\n`);
    const flags = ["-e", "MODE=flag", "--env-file", "app.env", "--env", "FROM_SHELL"];
    const { child, said } = start(...sh("echo $TOKEN $MODE $FROM_SHELL; read line", ...flags));
    await eventually(() => said.stdout).toBe(`${secret} flag inherited\n`);
    const commandLines = readdirSync("/proc").flatMap((name) => {
      try {
        return /^\d+$/.test(name) ? readFileSync(`/proc/${name}/cmdline`, "utf8") : [];
      } catch {
        return [];
      }
    });
    expect(commandLines.filter((line) => line.includes("qemu-system"))).not.toEqual([]);
    expect(commandLines.filter((line) => line.includes(secret))).toEqual([]);
    child.stdin.end("\n");
    expect((await child.exited).exitCode).toBe(0);
  });
});

test("input reaches a guest whose console is on PCI", async () => {
  const finished = await feeding(
    "a\n".repeat(100_000),
    "run",
    image,
    "--hypervisor",
    "qemu-q35",
    "--",
    "wc",
    "-l",
  );
  expect(finished).toMatchObject({ exitCode: 0, stdout: "100000\n" });
});

test("--as-built has no agent, and says that input is lost", async () => {
  const finished = await feeding("a\n", "run", image, "--as-built", "--", "sh", "-c", "wc -l; sleep 1");
  expect(finished).toMatchObject({ stdout: "0\n", stderr: expect.stringContaining("Leave out --as-built") });
  expect(await succeeds("run", image, "--as-built", "--", "ps")).not.toContain("unikiln-agent");
});

test("a file of variables that is not there is named by the command, and not by Node", async () => {
  expect(await unikiln("run", image, "--env-file", "absent.env")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/^unikiln: .*absent\.env/),
  });
});
