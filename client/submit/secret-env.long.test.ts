/** `submit --env` with every part real. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { scratch } from "../../builder/test/fixtures.ts";
import { startService, type TestService } from "../../cli/test/service.ts";
import { buildSleeper } from "../../web/test/programs.ts";

let service: TestService;
beforeAll(async () => {
  service = await startService();
});
afterAll(() => service?.stop());

test("each build boots with its own variables, which are in no image, log or reply", async () => {
  const { client } = service;
  const program = await buildSleeper(scratch(), 100);
  async function submit(password: string, flags: string): Promise<string> {
    const args = `--suite run --pairs 6 --json --env PASSWORD=${password} ${flags}`.split(" ");
    const { exitCode, stdout, stderr } = await service.unikiln(["submit", program, ...args]);
    expect(exitCode, stderr).toBe(0);
    expect(stdout + stderr).not.toContain("sesame");
    return JSON.parse(stdout).run.id;
  }
  await submit("sesame", "--commit aaaa --targets unikernel --slim");
  const paired = await client.getRun(await submit("open-sesame", "--commit bbbb --against aaaa"));
  const again = await client.createRun({
    build: paired.build.id,
    base: paired.base?.id,
    settings: paired.settings,
  });
  await client.waitForRun(again.id);

  for (const { id, build, base } of [paired, again]) {
    const { raw } = await client.getResult(id);
    expect(new Set(raw.map(({ target, console }) => `${target} ${console.trim()}`))).toEqual(
      new Set(["unikernel 11 characters: [secret]", "base 6 characters: [secret]"]),
    );
    const urls = [
      client.logUrl(id),
      client.resultUrl(id),
      client.imageUrl(build.id),
      client.imageUrl(String(base?.id)),
    ];
    for (const url of urls) {
      const response = await service.fetch(url);
      expect([response.status, (await response.text()).includes("sesame")], url).toEqual([200, false]);
    }
  }
  expect(JSON.stringify(await client.listRuns())).not.toContain("sesame");
}, 600_000);
