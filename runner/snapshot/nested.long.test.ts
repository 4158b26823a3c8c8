// Snapshots under KVM, in an emulated machine that has it. Firecracker is tried where it is on the PATH.
import { basename } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { findTool } from "../../host/tools.ts";
import { folder, imageOf, program } from "../test/fixtures.ts";
import { runNested } from "../test/nested/machine.ts";

const TIMEOUT_MS = 1_400_000;
const HYPERVISORS = ["firecracker", "qemu-kvm"];
const isHere = (hypervisor) => hypervisor !== "firecracker" || findTool("firecracker");
let results = {};

beforeAll(async () => {
  const image = basename(await imageOf({ path: program("visits") }));
  const cases = HYPERVISORS.filter(isHere).map((it) => [
    it,
    { action: "saveAndRestore", image, hypervisor: it },
  ]);
  results = await runNested("kvm", folder, Object.fromEntries(cases), TIMEOUT_MS);
}, TIMEOUT_MS + 300_000);

test.for(HYPERVISORS)("%s saves, restores twice at once, sleeps and wakes", (hypervisor, { skip }) => {
  skip(!isHere(hypervisor), "needs firecracker on the PATH");
  const { error, replies, woken, sharedKib, owner } = results[hypervisor];
  expect(error).toBeUndefined();
  const [{ visits }] = replies;
  expect(visits).toBeGreaterThan(1);
  const all = [...replies, ...woken];
  expect(all.map((it) => it.visits)).toEqual([visits, visits, visits, visits + 1]);
  expect(new Set(all.map((it) => it.random)).size).toBe(all.length);
  // An emulated host takes seconds to pass a reply on. A clock that had not been set would be out by an hour.
  for (const { leadSeconds } of all) expect(Math.abs(leadSeconds)).toBeLessThan(60);
  expect(sharedKib).toEqual(Array(2).fill(expect.toSatisfy((kib) => kib > 100)));
  expect(owner).toEqual({ uid: 0, mode: 0o600 });
});
