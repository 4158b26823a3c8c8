/** Builds the programs that tests upload, the way that their authors would. */
import { randomBytes } from "node:crypto";
import { copyFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";

const source = (name: string) => join(import.meta.dirname, "programs", name);

export const SERVER_PORT = 9137;
const BALLAST_BYTES = 8 * 2 ** 20;

/** The server's path, and what it answers if the end of its file arrived. */
export async function buildServer(folder: string) {
  const ballast = randomBytes(BALLAST_BYTES);
  await writeFile(join(folder, "ballast"), ballast);
  await writeFile(join(folder, "go.mod"), "module server\n\ngo 1.19\n");
  await copyFile(source("server.go"), join(folder, "server.go"));
  await execa("go", ["build"], { cwd: folder, env: { CGO_ENABLED: "0" } });
  return { path: join(folder, "server"), answer: `${BALLAST_BYTES} bytes, the last ${ballast.at(-1)}\n` };
}

export async function buildCrash(folder: string) {
  const path = join(folder, "crash");
  await execa("gcc", ["-static", "-o", path, source("crash.c")]);
  return path;
}

export async function buildSleeper(folder: string, milliseconds: number) {
  const path = join(folder, `sleeper-${milliseconds}`);
  await execa("gcc", ["-static", `-DMILLISECONDS=${milliseconds}`, "-o", path, source("sleeper.c")]);
  return path;
}

export async function buildShop(folder: string) {
  const path = join(folder, "shop");
  await execa("go", ["build", "-o", path, source("shop.go")], { env: { CGO_ENABLED: "0" } });
  return path;
}
