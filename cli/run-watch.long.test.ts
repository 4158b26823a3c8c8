/** `unikiln run FOLDER`, and `--watch`. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { isolateCache } from "../builder/test/containers.ts";
import { scratch } from "../builder/test/fixtures.ts";
import { program } from "../runner/test/fixtures.ts";
import { newUser } from "./test/guests.ts";

vi.setConfig({ testTimeout: 400_000 });
isolateCache();
const { start } = newUser();

const dockerfile = (greeting: string): string =>
  `FROM scratch\nCOPY --chmod=755 app /\nENV GREETING=${greeting}\nCMD ["/app"]\n`;
const project = (): string =>
  scratch({ Dockerfile: dockerfile("first"), app: readFileSync(program("stopping")) });

test("a folder is built and run, with only the program on standard output", async () => {
  const { child, said, says } = start("run", project());
  await says("first at");
  expect((await child.stop("SIGTERM", 60_000)).exitCode).toBe(7);
  await says("signal");
  expect(said.stdout).toMatch(/^time \d+\nfirst at \S+\nsignal 15\n$/);
});

test("--watch keeps the old guest through a broken build, and replaces it after a good one", async () => {
  const folder = project();
  const { child, said, says } = start("run", folder, "--watch", "--name", "dev");
  await says("first at");
  writeFileSync(join(folder, "Dockerfile"), "FROM scratch\nCOPY absent /\n");
  await says("Waiting for a change");
  expect(said.stdout).not.toContain("signal");
  writeFileSync(join(folder, "Dockerfile"), dockerfile("second"));
  await says("second at");
  expect(said.stdout).toMatch(/first at.*signal 15.*second at/s);
  expect((await child.stop("SIGINT", 60_000)).exitCode).toBe(7);
});
