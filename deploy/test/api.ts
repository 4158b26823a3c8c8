/** `unikiln api` and its like as processes of their own, on the servers of `shareServers`. */
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { emptyServers } from "../../api/test/stack.ts";
import { drain, firstOutput, runChecked, startChild } from "../../host/child.ts";
import { cliPath } from "../../host/paths.ts";

export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "unikiln-deploy-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function freePort(): Promise<number> {
  return new Promise((resolve) => {
    const server = createServer().listen(0, "127.0.0.1", () => {
      const { port } = server.address() as AddressInfo;
      server.close(() => resolve(port));
    });
  });
}

/** The variables of a service with a new, empty database. */
export async function newDeployment(): Promise<NodeJS.ProcessEnv> {
  const { databaseUrl, redis } = await emptyServers();
  return {
    PATH: process.env.PATH,
    UNIKILN_HOME: temporaryFolder(),
    UNIKILN_DATABASE_URL: databaseUrl,
    UNIKILN_REDIS: redis,
    UNIKILN_SERVICE_KEY: "a key for tests, and long enough for that",
  };
}

/** Resolves once the command has said that it is up. */
export async function startCommand(args: string[], env: NodeJS.ProcessEnv) {
  const child = startChild([cliPath, ...args], { env });
  const errors = drain(child.stderr);
  onTestFinished(async () => void (await child.stop()));
  if (!(await firstOutput(child, 90_000))) throw new Error(await errors);
  return { child, errors };
}

export async function startListener(name: "api" | "web", env: NodeJS.ProcessEnv) {
  const port = await freePort();
  return {
    ...(await startCommand([name, "--port", String(port)], env)),
    port,
    url: `http://127.0.0.1:${port}`,
  };
}

export async function admin(env: NodeJS.ProcessEnv, ...args: string[]): Promise<string> {
  return (await runChecked([cliPath, "admin", ...args], { env })).trim();
}

export const adminToken = (env: NodeJS.ProcessEnv) => admin(env, "token", "--email", "admin@example.com");
