/** Unikiln as npm installs it, outside the checkout. */
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startService } from "../cli/test/service.ts";
import { runChecked } from "../host/child.ts";
import { catalogDir, linuxDir, packageRoot } from "../host/paths.ts";
import { temporaryFolder } from "./test/api.ts";

/** What Rust and Go build. It is committed with its stamps, so that the install compiles only the command and the pages. */
const COMPILED = ["kernel", "linux-init", "load", "catalog"];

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
  ["a tarball", tarball],
  ["a git URL", gitUrl],
])(
  "installed from %s, `bench` and `up` work, and `submit` needs only Node",
  async (_name, source) => {
    const folder = temporaryFolder();
    const cwd = join(folder, "user");
    mkdirSync(join(cwd, "bin"), { recursive: true });
    writeFileSync(join(cwd, "package.json"), "{}");
    await runChecked(
      ["npm", "install", "--prefer-offline", "--no-audit", "--no-fund", await source(folder)],
      { cwd },
    );

    // In place of `doctor --fix`, which scripts/package.test.ts covers.
    mkdirSync(join(folder, "cache", "unikiln"), { recursive: true });
    symlinkSync(linuxDir, join(folder, "cache", "unikiln", "linux"));
    const env = { ...process.env, XDG_CACHE_HOME: join(folder, "cache"), UNIKILN_ACCELERATOR: "tcg" };
    const cli = join(cwd, "node_modules", ".bin", "unikiln");
    const flags = ["--suite", "run", "--pairs", "6", "--json"];
    const benched = JSON.parse(await runChecked([cli, "bench", "catalog:hello", ...flags], { cwd, env }));
    expect(benched.metrics[0].comparisons).toMatchObject([{ baseline: "linux" }]);

    const { url, token, stop } = await startService({ cli, cwd, env });
    onTestFinished(async () => void (await stop()));
    expect(await (await fetch(url)).text()).toContain("Unikiln");
    symlinkSync(process.execPath, join(cwd, "bin", "node"));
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
