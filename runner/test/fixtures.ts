import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, expect } from "vitest";
import { buildImage } from "../../builder/index.ts";
import { packageRoot } from "../../host/paths.ts";

export const TARGETS = ["unikernel", "linux"];
/** Where subject.c serves. */
export const PORT = 8123;

export const folder = mkdtempSync(join(tmpdir(), "unikiln-runner-test-"));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const programs = new Map();
let images = 0;

/** A C file, by its path from this folder, as a static program. */
export function program(name) {
  if (!programs.has(name)) {
    const source = fileURLToPath(new URL(`${name}.c`, import.meta.url));
    execFileSync("gcc", ["-static", "-O1", "-pthread", source, "-o", join(folder, basename(name))]);
    programs.set(name, join(folder, basename(name)));
  }
  return programs.get(name);
}

export async function imageOf(input, settings = {}, files = []) {
  return (await buildImage({ input, settings, files, output: join(folder, `${images++}.img`) })).path;
}

/** An image of subject.c with those arguments. */
export function subject(...args) {
  return imageOf({ path: program("subject") }, { args });
}

/** A package of node_modules, and all that it needs. */
export function withDependencies(name) {
  const { dependencies = {} } = JSON.parse(
    readFileSync(join(packageRoot, "node_modules", name, "package.json"), "utf8"),
  );
  return [name, ...Object.keys(dependencies).flatMap(withDependencies)];
}

function processes() {
  return readdirSync("/proc").flatMap((name) => {
    try {
      const [, pid, command, state, parent, group] = /^(\d+) \((.*)\) (\S) (\d+) (\d+)/s.exec(
        readFileSync(`/proc/${name}/stat`, "utf8"),
      );
      return state === "Z"
        ? []
        : [{ pid: Number(pid), command, parent: Number(parent), group: Number(group) }];
    } catch {
      return [];
    }
  });
}

export function childrenOf(pid) {
  return processes().filter(({ parent }) => parent === pid);
}

/** Waits until no process is left in the groups that `leaders` led. */
export async function expectGone(leaders) {
  expect(leaders).not.toEqual([]);
  const left = () => processes().filter(({ group }) => leaders.some(({ pid }) => pid === group));
  await expect.poll(left, { timeout: 20_000 }).toEqual([]);
}

/** The error with which `run` fails. It must leave no process behind. */
export async function failureOf(run) {
  const seen = new Map();
  const watch = setInterval(() => {
    for (const child of childrenOf(process.pid)) seen.set(child.pid, child);
  }, 10);
  const error = await run
    .then(
      () => expect.unreachable("the run succeeded"),
      (error) => error,
    )
    .finally(() => clearInterval(watch));
  expect(childrenOf(process.pid)).toEqual([]);
  await expectGone([...seen.values()]);
  return error;
}
