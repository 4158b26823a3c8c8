/** Unikiln as npm installs it, outside the checkout, on other Node versions. scripts/package.long.test.ts uses this one. */
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { layerOf } from "../builder/test/containers.ts";
import { startService } from "../cli/test/service.ts";
import { runChecked, runChild } from "../host/child.ts";
import { catalogDir, packageRoot } from "../host/paths.ts";
import { temporaryFolder } from "./test/api.ts";
import { nodeFromConda } from "./test/tools.ts";

/** What Rust and Go build. It is committed with its stamps, so that the install compiles only the command and the pages. */
const COMPILED = [
  "kernel",
  "agent",
  "linux-init",
  "linux-init-sampler",
  "volume-tool",
  "counter.so",
  "borrow-files.so",
  "hidden-args.so",
  "reply-statuses.so",
  "load",
  "buildkit",
  "catalog",
];

const DOCKERFILE = 'FROM scratch\nADD base.tar /\nRUN echo built >/word\nCMD ["/bin/cat", "/word"]\n';

async function gitUrl(folder: string): Promise<string> {
  const cwd = join(folder, "repository");
  const listed = await runChecked(["git", "ls-files", "-z", "--cached"], { cwd: packageRoot });
  const built = ["dist/stamps", ...COMPILED.map((name) => `dist/${name}`)];
  for (const path of [...listed.split("\0").filter(Boolean), ...built])
    cpSync(join(packageRoot, path), join(cwd, path), { recursive: true, verbatimSymlinks: true });
  const commit = "git -c user.name=test -c user.email=test@example.com commit -qm test";
  await runChecked(["sh", "-c", `git init -q && git add --force . && ${commit}`], { cwd });
  return `git+file://${cwd}`;
}

async function tarball(folder: string): Promise<string> {
  const pack = ["npm", "pack", "--silent", "--ignore-scripts", "--pack-destination", folder];
  return join(folder, (await runChecked(pack, { cwd: packageRoot })).trim());
}

test.each([
  ["a tarball", "22", tarball],
  ["a git URL", "24", gitUrl],
])(
  "installed from %s on Node %s, it sets up, builds, runs and serves, and `submit` needs only Node",
  async (_name, major, source) => {
    const node = await nodeFromConda(major);
    const folder = temporaryFolder();
    const cwd = join(folder, "user");
    mkdirSync(join(cwd, "bin"), { recursive: true });
    writeFileSync(join(cwd, "package.json"), "{}");
    // Only these two: conda-forge's folder has other programs too.
    for (const name of ["node", "npm"]) symlinkSync(join(dirname(node), name), join(cwd, "bin", name));
    const onPath = { ...process.env, PATH: `${cwd}/bin:${process.env.PATH}` };
    expect(await runChecked(["env", "node", "--version"], { env: onPath })).toMatch(`v${major}.`);
    const install = ["npm", "install", "--engine-strict", "--prefer-offline", "--no-audit", "--no-fund"];
    await runChecked(["env", ...install, await source(folder)], { cwd, env: onPath });

    const env = { ...onPath, XDG_CACHE_HOME: join(folder, "cache"), UNIKILN_ACCELERATOR: "tcg" };
    const cli = join(cwd, "node_modules", ".bin", "unikiln");
    async function unikiln(...args: string[]): Promise<string> {
      const { exitCode, stdout, stderr } = await runChild([cli, ...args], { cwd, env });
      expect(exitCode, stdout + stderr).toBe(0);
      expect(stderr).not.toMatch(/\(node:\d+\).*Warning/);
      return stdout;
    }
    await unikiln("doctor", "--fix");

    mkdirSync(join(cwd, "app"));
    writeFileSync(join(cwd, "app/base.tar"), await layerOf());
    writeFileSync(join(cwd, "app/Dockerfile"), DOCKERFILE);
    await unikiln("build", "app", "-o", "app.img");
    expect(await unikiln("run", "app.img", "--timeout", "60")).toBe("built\n");
    const flags = ["--suite", "run", "--pairs", "6", "--json"];
    const { samples } = JSON.parse(await unikiln("bench", "catalog:hello", ...flags)).metrics[0];
    expect([samples.unikernel.length, samples.linux.length]).toEqual([6, 6]);

    const { url, token, stop } = await startService({ cli, node, cwd, env });
    onTestFinished(async () => void (await stop()));
    expect(await (await fetch(url)).text()).toContain("Unikiln");
    const bare = { PATH: join(cwd, "bin"), HOME: cwd, UNIKILN_TOKEN: token };
    const submit = [
      cli,
      "submit",
      join(catalogDir, "hello"),
      "--server",
      url,
      "--project",
      "default",
      ...flags,
    ];
    const submitted = JSON.parse(await runChecked([...submit, "--targets", "unikernel"], { cwd, env: bare }));
    expect(submitted.metrics[0].samples.unikernel).toHaveLength(6);
  },
  1_800_000,
);
