import { createHash } from "node:crypto";
import { copyFileSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import { runChild } from "../../host/child.ts";
import { cliPath } from "../../host/paths.ts";
import { runImage } from "../index.ts";
import { visit, whileServing } from "../test/clients.ts";
import { childrenOf, folder, imageOf, program } from "../test/fixtures.ts";
import { createVolume } from "../volumes/manage.ts";
import { withSnapshot } from "./file.ts";
import { requireFit } from "./fit.ts";

const file = join(folder, "visits.snapshot");
let [image, savedAtMs] = ["", 0];

const snapshot = (...args) =>
  runChild([cliPath, "snapshot", "--memory", "32", ...args], { timeoutMs: 100_000 });
const digestOf = (path) => createHash("sha256").update(readFileSync(path)).digest("hex");

beforeAll(async () => {
  image = await imageOf({ path: program("visits") });
  const taken = await snapshot(image, "-o", file, "--warm", "3", "--env", "SECRET=hunter2");
  expect(taken).toMatchObject({ exitCode: 0, stderr: expect.stringContaining("Keep it private") });
  savedAtMs = Date.now();
}, 120_000);

test("only its owner can read a snapshot", () => expect(statSync(file).mode & 0o777).toBe(0o600));

test.each([
  [{ hypervisor: "qemu-q35" }, /match the hypervisor: .* this is qemu-q35/],
  [{ hypervisor: "firecracker" }, /match the hypervisor: .* this is firecracker/],
  [{ memoryMib: 64 }, /match the memory: it was taken with 32 MiB/],
  [{ cpus: 2 }, /match the number of vCPUs/],
  [{ target: "linux" }, /match the target/],
  [{ env: { A: "b" } }, /takes no variables/],
  [{ args: ["a"] }, /takes no variables or arguments/],
  [{ trace: "calls" }, /takes none of --trace/],
  [{ volumes: [{ source: "./data.ext4", path: "/data" }] }, /taken with no volume there/],
])("%j is refused", (options, message) =>
  expect(runImage({ image: file, ...options })).rejects.toThrow(message),
);

test("another release of the hypervisor, and another CPU, are refused by name", async () => {
  const saved = await withSnapshot(file, async ({ host }) => ({
    ...host,
    ...{ accelerator: "kvm", version: "7.2.1", cpuFlags: ["avx2", "sse2"], tscKhz: 2_000_000 },
  }));
  const check = (here) => () => requireFit(saved, { ...saved, ...here });
  expect(check({ version: "7.2.9", cpuFlags: ["avx", "avx2", "sse2"], tscKhz: 2_000_100 })).not.toThrow();
  expect(check({ version: "8.0.0" })).toThrow(
    /hypervisor: it was taken with qemu 7\.2, and this is qemu 8\.0/,
  );
  expect(check({ accelerator: "tcg" })).toThrow(/hypervisor: it was taken with KVM, and this is TCG/);
  expect(check({ cpuModel: "Another" })).toThrow(/CPU: .* this is Another/);
  expect(check({ cpuFlags: ["sse2"] })).toThrow(/CPU: it was taken with one that has avx2/);
  expect(check({ tscKhz: 3_000_000 })).toThrow(/CPU: .* 3000000 kHz/);
});

test("a snapshot that is cut short or changed is refused", async () => {
  const [copy, bytes] = [join(folder, "damaged"), readFileSync(file)];
  copyFileSync(file, copy);
  truncateSync(copy, bytes.length - 1000);
  await expect(runImage({ image: copy })).rejects.toThrow("is damaged or cut short");
  bytes[bytes.length - 5000] ^= 1;
  writeFileSync(copy, bytes);
  await expect(runImage({ image: copy })).rejects.toThrow("is damaged or cut short");
});

test("a program that ends first leaves an earlier file as it was", async () => {
  const earlier = join(folder, "earlier");
  writeFileSync(earlier, "earlier");
  const taken = await snapshot(await imageOf({ catalog: "hello" }), "-o", earlier, "--ready-text", "never");
  expect(taken).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("ended before it was ready") });
  expect(readFileSync(earlier, "utf8")).toBe("earlier");
});

test("a volume must be as it was saved, and is left alone if it is not", async () => {
  const [volume, copy, saved] = ["data.ext4", "copy.ext4", "volume.snapshot"].map((it) => join(folder, it));
  await createVolume(volume, 8);
  expect(await snapshot(image, "-o", saved, "-v", `${volume}:/data`, "--", "/data/visits")).toMatchObject({
    exitCode: 0,
  });
  copyFileSync(volume, copy);
  const isWhole = async ({ port }) => expect(await visit(port)).toSatisfy((it) => it.size === it.visits);
  await whileServing({ image: saved }, isWhole);
  const changed = digestOf(volume);
  await expect(runImage({ image: saved })).rejects.toThrow(`The volume ${volume} is not as it was`);
  expect(digestOf(volume)).toBe(changed);
  await whileServing({ image: saved, volumes: [{ source: copy, path: "/data" }] }, isWhole);
});

/** The kilobytes of the snapshot that each QEMU has in memory, and shares with another. */
function sharedKib() {
  const mapping = /rw-p .*visits\.snapshot\n(?:.*\n)*?Shared_Clean: +(\d+)/;
  return childrenOf(process.pid)
    .filter(({ command }) => command.startsWith("qemu"))
    .map(({ pid }) => Number(mapping.exec(readFileSync(`/proc/${pid}/smaps`, "utf8"))?.[1]));
}

test("guests that are restored at once share pages, and each has its own state, randomness, time and address", async () => {
  const before = digestOf(file);
  await sleep(Math.max(0, savedAtMs + 3000 - Date.now()));
  const outcome = await whileServing({ image: file }, async (first) => {
    await whileServing({ image: file }, async (second) => {
      const startSeconds = Math.floor(Date.now() / 1000);
      const [one, other] = [await visit(first.port), await visit(second.port)];
      expect(one).toMatchObject({ visits: other.visits, secret: "hunter2" });
      expect(one.visits).toBeGreaterThan(4);
      expect(one.random).not.toBe(other.random);
      // An emulated machine's clock counts whole seconds.
      for (const { time } of [one, other]) expect(time).toBeGreaterThanOrEqual(startSeconds - 1);
      expect(one.time).toBeLessThanOrEqual(Date.now() / 1000 + 1);
      expect((await visit(first.port)).visits).toBe(one.visits + 1);
      expect(sharedKib()).toEqual(Array(2).fill(expect.toSatisfy((kib) => kib > 100)));
    });
  });
  // The program ends with 7 at its stop signal.
  expect(outcome).toMatchObject({ status: 7, console: expect.not.stringContaining("listening") });
  expect(digestOf(file)).toBe(before);
});

test("a restored guest sleeps and wakes, and its snapshot stays the same", async () => {
  const before = digestOf(file);
  const outcome = await whileServing({ image: file, sleepAfterSeconds: 0.1 }, async ({ port, state }) => {
    const { visits } = await visit(port);
    await expect.poll(() => [state.isAsleep, sharedKib()], { timeout: 20_000 }).toEqual([true, []]);
    expect((await visit(port)).visits).toBe(visits + 1);
  });
  expect([outcome.status, digestOf(file)]).toEqual([7, before]);
});
