// Debian's programs that rely on ptrace or seccomp, on both targets.

import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { newPath, sourceDir } from "./compile.ts";
import { debianRoot, shellImage } from "./debian.ts";
import { run } from "./run.ts";

const PATIENCE_MS = 240_000;
let image = "";

beforeAll(async () => {
  const files = ["slow_log.sh", "ssh_login.sh"].map((name) => ({
    host: join(sourceDir, "programs", name),
    guest: "/app/",
  }));
  image = await shellImage(newPath("image"), await debianRoot("tracers"), { files });
}, 900_000);

describe.each([
  ["unikernel", 1],
  ["unikernel", 2],
  ["linux", 1],
] as const)("on %s with %i vCPUs", { timeout: PATIENCE_MS }, (target, cpus) => {
  const shell = async (COMMAND: string): Promise<string> =>
    (await run({ image, target, cpus, memoryMib: 512, env: { COMMAND } })).console;

  test.each(["", "--seccomp-bpf"])("strace -f %s follows a pipeline", async (flag) => {
    const text = await shell(
      `strace -f ${flag} -e trace=execve,write,exit_group -o /log sh -c 'echo hello | tr a-z A-Z; exit 3'; echo "status $?"; cat /log`,
    );
    expect(text).toContain("HELLO\nstatus 3\n");
    expect(text).toMatch(/^\d+ +execve\("\/usr\/bin\/tr", \["tr", "a-z", "A-Z"\]/m);
    expect(text).toMatch(/^\d+ +write\(1, "HELLO\\n", 6/m);
    expect(text).toMatch(/--- SIGCHLD \{si_signo=SIGCHLD, si_code=CLD_EXITED/);
    expect(text).toContain("+++ exited with 3 +++");
    expect(text).not.toContain("strace: ");
  });

  test("strace -p joins a program that waits, and leaves it unharmed", async () => {
    const text = await shell(`mkfifo /in; cat </in >/out & cat=$!; exec 3>/in
      strace -o /log -p $cat 3>&- & strace=$!
      until grep -qs 'read(0' /log; do sleep 0.1; done; echo one >&3
      until grep -q 'write(1' /log; do sleep 0.1; done; kill $strace; wait $strace
      echo two >&3; exec 3>&-; wait $cat; echo "status $?"; cat /out /log`);
    expect(text).toMatch(/status 0\none\ntwo\n.*read\(0, "one\\n", \d+\) += 4/s);
  });

  test("PHP-FPM's slow log names the function", async () => {
    const text = await shell("sh -e /app/slow_log.sh");
    expect(text).toMatch(
      /served\n.*usleep\(\) \/srv\/slow\.php:2\n.* wait_for_stock\(\) \/srv\/slow\.php:3/s,
    );
  });

  test("sshd accepts a login through its sandbox", async () => {
    const text = await shell("sh -e /app/ssh_login.sh");
    expect(text).toMatch(/logged in as root\n.*attaching seccomp filter program.*Accepted publickey/s);
    expect(text).not.toMatch(/PR_SET_SECCOMP|fatal/);
  });
});
