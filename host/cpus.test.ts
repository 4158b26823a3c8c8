import { expect, test } from "vitest";
import { runChecked } from "./child.ts";
import { parseCpuList, planCpus, whilePinned, withoutLoad } from "./cpus.ts";

test.each([
  ["0", 1, [0], [0]],
  ["0-1", 2, [1], [0]],
  ["0-1", 1, [1], [0]],
  ["0-3", 2, [1], [0]],
  ["0-7", 4, [2, 3], [0, 1]],
  ["0-15", 16, [14, 15], [11, 12, 13]],
  ["2,5-6", 8, [6], [2, 5]],
])("processors %s on %i cores: guest %j, generator %j", (list, cores, guest, generator) => {
  expect(planCpus(parseCpuList(list), (cpu) => String(cpu % cores))).toEqual({ guest, generator });
});

test("pinning ends with the work, even if that fails", async () => {
  const allowed = async () =>
    (await runChecked(["grep", "Cpus_allowed_list", "/proc/self/status"])).split(/\s/)[1];
  const before = await allowed();
  const [cpu] = planCpus().guest;
  const work = async () => Promise.reject(new Error(`on ${await allowed()}.`));
  await expect(whilePinned([cpu], work)).rejects.toThrow(`on ${cpu}.`);
  expect(await allowed()).toBe(before);
});

test.each([
  ["0-1", 1, [1]],
  ["0-1", 2, [0, 1]],
  ["0-3", 2, [2, 3]],
  ["0", 2, [0]],
])("with no load, processors %s give a guest of %i vCPUs %j", (list, vcpus, guest) => {
  expect(withoutLoad(planCpus(parseCpuList(list), String, vcpus), vcpus).guest).toEqual(guest);
});
