/** Completion in real shells. Each runs on a terminal that `script` makes, and is sent a line, a Tab and Enter. */
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { scratch } from "../builder/test/fixtures.ts";
import { runChecked, startChild } from "../host/child.ts";
import { cliPath } from "../host/paths.ts";

const SHELLS = {
  bash: ["bash --norc --noprofile -i", "source <(unikiln completion bash)"],
  zsh: ["zsh -f -i", "autoload -U compinit; compinit -D -u; source <(unikiln completion zsh)"],
};

// Completion goes to the real command. Any other line only shows its words.
const WRAPPER = `#!/bin/sh\n[ "$1" = completion ] && exec "${cliPath}" "$@"\nprintf '<%s>' "$@"; echo '<END>'`;

const LINES = [
  ["insp", "<inspect>"],
  ["inspect --sb", "<inspect><--sbom>"],
  ["inspect my", "<inspect><my app.img>"],
  ["volume res", "<volume><resize>"],
  ["export --format=qc", "<export><--format=qcow2>"],
  ["bench --hypervisor fire", "<bench><--hypervisor><firecracker>"],
  ["build --memory 64 catalog:hel", "<build><--memory><64><catalog:hello>"],
  ["logs we", "<logs><web>"],
];

describe.each(Object.entries(SHELLS))("%s", (_, [shell, setUp]) => {
  test("Tab completes commands, flags, their values, files and guests", async () => {
    const folder = scratch({ "bin/unikiln": WRAPPER, "my app.img": "", "home/guests/web/plan.json": "" });
    chmodSync(join(folder, "bin/unikiln"), 0o755);
    const env = {
      ...process.env,
      PATH: `${folder}/bin:${process.env.PATH}`,
      UNIKILN_HOME: join(folder, "home"),
    };
    const child = startChild(["script", "-qc", shell, "/dev/null"], {
      cwd: folder,
      env: { ...env, TERM: "vt100", HISTFILE: "/dev/null" },
      stdin: "pipe",
      timeoutMs: 150_000,
    });
    let screen = "";
    child.stdout.on("data", (chunk) => {
      screen += chunk;
    });
    async function enter(keys) {
      screen = "";
      child.stdin.write(`${keys}\n`);
      await expect.poll(() => screen, { timeout: 60_000 }).toContain("<END>");
      return /(<[^\n]*>)<END>/.exec(screen)?.[1];
    }
    try {
      await enter(`${setUp}; unikiln ready`);
      for (const [typed, words] of LINES) expect(await enter(`unikiln ${typed}\t`)).toBe(words);
    } finally {
      await child.kill();
    }
  });
});

test("every command that the help lists is offered", async () => {
  const listed = [...(await runChecked([cliPath, "--help"])).matchAll(/^ {2}([a-z]+)/gm)].map(
    ([, name]) => name,
  );
  const offered = (await runChecked([cliPath, "completion", "--line", "unikiln "])).match(/^\S+(?=\t)/gm);
  expect(offered).toEqual(listed);
  expect(offered).toContain("push");
});
