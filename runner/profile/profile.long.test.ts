/** The split and the profiles of both targets, against what is known of the programs. */
import { expect, test, vi } from "vitest";
import { hottest, KERNEL_FRAME, type Profile } from "../../core/profile.ts";
import { profilesOf } from "../../core/profile-text.ts";
import type { Result } from "../../core/result.ts";
import { PORT, program, TARGETS } from "../test/fixtures.ts";
import { figure, sampleOf } from "../test/sample.ts";

vi.setConfig({ testTimeout: 600_000 });

const COUNTED = { targets: TARGETS, measure: "instructions" };
const SPIN = 40_000;

const subject = (...args: string[]) => ({
  input: { path: program("subject") },
  settings: { args, network: true },
});

function shareOf(profile: Profile, isWanted: (frame: string) => boolean): number {
  return hottest(profile).reduce((sum, [frame, share]) => sum + (isWanted(frame) ? share : 0), 0);
}

function bothProfiles(result: Result): [string, Profile][] {
  const profiles = profilesOf(result);
  expect(Object.keys(Object.fromEntries(profiles)), result.warnings.join()).toEqual(TARGETS);
  return profiles;
}

test("a handler of a known length is the program's part on both targets, counted and sampled", async () => {
  const result = await sampleOf(subject("serve-spinning", `${SPIN}`), {
    ...COUNTED,
    port: PORT,
    profile: true,
  });
  for (const [target, profile] of bothProfiles(result)) {
    const [own, all] = ["program_instructions", "instructions"].map((name) => figure(result, name, target));
    // The rest is the handler's choice of a reply.
    expect(own - SPIN, target).toSatisfy((rest: number) => rest > 0 && rest < 2000);
    expect(own + figure(result, "kernel_instructions", target)).toBeCloseTo(all);

    expect(profile.unit).toBe("instructions");
    const sampled = shareOf(profile, (frame) => !frame.startsWith(KERNEL_FRAME));
    expect(Math.abs(sampled - own / all), target).toBeLessThan(0.04);
    expect(hottest(profile)[0]?.[0], target).toMatch(/^(spin|converse)$/);
    expect(profile.stacks.map(({ stack }) => stack).join("\n"), target).toMatch(
      /write.*;kernel: write(;|$)/m,
    );
  }
});

test("a compressed image's profile has its names", async () => {
  const { input, settings } = subject("serve-spinning", `${SPIN}`);
  const build = { input, settings: { ...settings, compress: true } };
  const [[, profile] = []] = profilesOf(
    await sampleOf(build, { measure: "instructions", port: PORT, profile: true }),
  );
  expect(hottest(profile)[0]?.[0]).toMatch(/^(spin|converse)$/);
});

test("nginx executes about as much of its own on either kernel as callgrind counts on a host", async () => {
  const result = await sampleOf("nginx", COUNTED);
  const [ours, theirs] = TARGETS.map((target) => figure(result, "program_instructions", target));
  expect(Math.abs(ours / theirs - 1)).toBeLessThan(0.03);
  // That is for Debian 12's nginx and the same request. Other versions differ a little.
  expect(Math.abs(ours / 14_330 - 1)).toBeLessThan(0.1);
});

test("a profile of time shows a sleep as idle on both targets", async () => {
  const result = await sampleOf(subject("sleep", "2000"), { targets: TARGETS, suite: "run", profile: true });
  for (const [target, profile] of bothProfiles(result)) {
    expect(profile.unit).toBeUndefined();
    expect(hottest(profile)[0]?.[0], target).toBe("kernel: idle");
  }
});

test("Linux's profile has the callers of a Go program's system calls", async () => {
  const { baselineProfiles, warnings } = await sampleOf("go-http", {
    ...COUNTED,
    targets: ["linux"],
    profile: true,
  });
  expect(
    baselineProfiles?.linux?.stacks.map(({ stack }) => stack),
    warnings.join(),
  ).toContainEqual(expect.stringMatching(/net\/http\.\(\*conn\)\.serve;.*;kernel: write;kernel: \w+$/));
});
