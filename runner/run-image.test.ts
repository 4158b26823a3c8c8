import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { PassThrough, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { planCpus } from "../host/cpus.ts";
import { MAX_CONSOLE_BYTES } from "./guest/transcript.ts";
import { awaitAnswer, runImage, withGuest } from "./index.ts";
import { failureOf, folder, imageOf, PORT, program, subject, TARGETS } from "./test/fixtures.ts";

const timeoutSeconds = 60;

describe.each(TARGETS)("on %s", (target) => {
  test("the program gets its arguments, environment, folder and a writable root", async () => {
    const note = join(folder, "note");
    writeFileSync(note, "packed");
    const settings = { args: ["describe", "", "a b"], env: { KEPT: "a=b", OVER: "old" }, workdir: "/data" };
    const image = await imageOf({ path: program("subject") }, settings, [
      { host: note, guest: "/data/note" },
    ]);
    chmodSync(image, 0o600);
    const [stdout, stderr] = [new PassThrough(), new PassThrough()];
    const { status, reports } = await runImage({
      image,
      target,
      env: { OVER: "new" },
      stdout,
      stderr,
      timeoutSeconds,
    });

    const lines = (await text(stdout.end())).trimEnd().split("\n");
    expect(lines.slice(0, 3)).toEqual(["arg describe", "arg ", "arg a b"]);
    expect(lines.filter((line) => /KEPT|OVER|ip=/.test(line))).toEqual(["env KEPT=a=b", "env OVER=new"]);
    expect(lines.at(-1)).toBe("in /data: packed and more; stdin -1");
    expect([status, await text(stderr.end())]).toEqual([0, "mode describe\n"]);
    expect(reports).not.toContainEqual({ event: "left_running" });
  });

  test("a slow reader gets every byte, and the console keeps only the end", async () => {
    const chunks = [];
    const stdout = new Writable({
      write: (chunk, _, done) => setTimeout(done, chunks.push(chunk) === 1 ? 1000 : 0),
    });
    const outcome = await runImage({
      image: await subject("flood", "8000000"),
      target,
      stdout,
      timeoutSeconds,
    });
    await once(stdout.end(), "finish");
    const bytes = Buffer.concat(chunks);
    expect([bytes.length, bytes.every((byte, index) => byte === index % 251)]).toEqual([8_000_000, true]);
    expect(outcome.console.length).toBeLessThan(MAX_CONSOLE_BYTES + 100);
    expect(outcome.console).not.toContain("\0");
  });

  test("a program that leaves a process behind is reported", async () => {
    const { status, reports } = await runImage({ image: await subject("daemon"), target, timeoutSeconds });
    expect([status, reports.at(-1)]).toEqual([0, { event: "left_running" }]);
  });

  test("q35 serves HTTP to a host command beside it", async () => {
    await withGuest({ image: await subject("serve"), target, hypervisor: "qemu-q35" }, async (guest) => {
      await awaitAnswer(guest, { port: PORT, path: "/" }, timeoutSeconds);
      const curl = ["curl", "--silent", "--noproxy", "*", `http://${guest.address}:${PORT}/`];
      expect((await guest.run(curl, { timeoutMs: 30_000 })).stdout).toBe("ok");
    });
  });
});

test("Linux passes on a busy log in batches, whole and in order, before the exit status", async () => {
  const chunks = { stdout: [], stderr: [] };
  const [stdout, stderr] = Object.values(chunks).map(
    (list) => new Writable({ write: (chunk, _, done) => done(void list.push(chunk)) }),
  );
  const image = await subject("chatter", "10000");
  const { status } = await runImage({ image, target: "linux", stdout, stderr, timeoutSeconds });
  const lines = (first) => Array.from({ length: 5000 }, (_, index) => `${first + 2 * index}\n`).join("");
  expect([status, chunks.stdout.join(""), chunks.stderr.join("")]).toEqual([
    3,
    lines(0),
    `mode chatter\n${lines(1)}`,
  ]);
  // A relay that woke for each line would send about 5,000 records.
  expect(chunks.stdout.length).toBeLessThan(2000);
});

test("QEMU is confined, pinned, and alone with its tap", async () => {
  const cpus = planCpus().guest.slice(0, 1);
  const env = { TOKEN: "hunter2-hunter2" };
  await withGuest({ image: await subject("hang"), target: "linux", cpus, env }, async (guest) => {
    await guest.started();
    const proc = (name) => readFileSync(`/proc/${guest.pid}/${name}`, "utf8");
    const status = Object.fromEntries(
      proc("status")
        .split("\n")
        .map((line) => line.split(":\t")),
    );
    const none = "0000000000000000";
    expect(status).toMatchObject({ CapEff: none, CapPrm: none, CapBnd: none, NoNewPrivs: "1", Seccomp: "2" });
    expect(status.Name).toMatch(/^qemu/);
    expect(status.Uid.split("\t")).not.toContain("0");
    expect(status.Cpus_allowed_list).toBe(String(cpus[0]));
    expect(readdirSync(`/proc/${guest.pid}/root/tmp`)).toEqual([]);
    expect(readlinkSync(`/proc/${guest.pid}/ns/net`)).not.toBe(readlinkSync("/proc/self/ns/net"));
    expect(proc("net/dev").match(/\w+(?=:)/g)).toEqual(expect.arrayContaining(["lo", "tap0"]));
    expect(
      proc("net/route")
        .trim()
        .split("\n")
        .slice(1)
        .map((row) => row.split("\t", 2)),
    ).toEqual([["tap0", "0002000A"]]);
    expect(proc("cmdline") + proc("environ")).not.toMatch(/hunter2|VITEST/);
  });
});

test("a hypervisor that dies is a crash, with the console so far", async () => {
  const error = await failureOf(
    withGuest({ image: await subject("hang"), target: "linux" }, async (guest) => {
      await expect.poll(() => guest.console.text(), { timeout: 60_000 }).toContain("mode hang");
      process.kill(guest.pid, "SIGKILL");
      await guest.ended(timeoutSeconds);
    }),
  );
  expect(error).toMatchObject({ code: "guest_crashed", console: expect.stringContaining("mode hang") });
  expect(error.message).toContain("SIGKILL");
});

test("what cannot work is refused before a boot", async () => {
  const image = await subject("hang");
  const busy = createServer().listen(0, "127.0.0.1");
  await once(busy, "listening");
  const forwards = [{ host: busy.address().port, guest: PORT }];
  const refusals = [
    [{ image: join(folder, "absent") }, "invalid_image", "does not exist"],
    [{ image: folder }, "invalid_image", "is not a file"],
    [{ image: program("subject") }, "invalid_image", "not a Unikiln image"],
    [{ image, memoryMib: 1 }, "out_of_memory", "too little memory"],
    [{ image, target: "linux", memoryMib: 48 }, "out_of_memory", "too little memory"],
    [{ image, forwards }, "invalid_config", "is in use"],
    [{ image: await imageOf({ catalog: "hello" }), forwards }, "invalid_config", "without a network"],
    [{ image, signal: AbortSignal.abort() }, "cancelled", "cancelled"],
  ];
  for (const [options, code, words] of refusals) {
    const run = runImage({ ...options, timeoutSeconds: 1 });
    await expect(run).rejects.toMatchObject({ code, message: expect.stringContaining(words) });
  }
  busy.close();
});
