import { afterEach, expect, test, vi } from "vitest";
import { chooseAccelerator, trialBoot } from "./accelerator.ts";

afterEach(() => vi.unstubAllEnvs());

test("a trial passes only when a guest really boots in time", async () => {
  expect(await trialBoot("tcg", 90_000)).toBeUndefined();
  expect(await trialBoot("tcg", 10)).toContain("had not booted");
});

test("the user's choice stands, and a misspelt one is refused", async () => {
  vi.stubEnv("UNIKILN_ACCELERATOR", "kvm");
  expect(await chooseAccelerator()).toMatchObject({ accelerator: "kvm" });
  vi.stubEnv("UNIKILN_ACCELERATOR", "kmv");
  await expect(chooseAccelerator()).rejects.toMatchObject({ code: "invalid_config" });
});
