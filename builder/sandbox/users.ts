// Gives a user namespace a range of ids, so that an image's owners survive and none of them is this machine's root.

import { readFile, writeFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { UnikilnError } from "../../core/errors.ts";
import { runChecked } from "../../host/child.ts";
import { isRoot } from "../../host/sandbox.ts";
import { requireTool } from "../../host/tools.ts";

/** Who the sandbox's root is, when this process is the machine's. It lies above what useradd and systemd give out. */
export const SANDBOX_ROOT_ID = 2_000_000_000;
const ROOT_RANGE = 100_000_000;

async function subordinateRange(table: string): Promise<string[]> {
  const { username, uid } = userInfo();
  const rows = (await readFile(table, "utf8").catch(() => "")).split("\n").map((line) => line.split(":"));
  const row = rows.find(([name]) => name === username || name === String(uid));
  if (row) return row.slice(1);
  throw new UnikilnError(
    "missing_tool",
    `Dockerfiles need a range of ids for ${username} in ${table}. Run \`sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 ${username}\`.`,
  );
}

export async function mapUsers(pid: number): Promise<void> {
  for (const kind of ["uid", "gid"] as const) {
    if (isRoot) {
      await writeFile(`/proc/${pid}/${kind}_map`, `0 ${SANDBOX_ROOT_ID} ${ROOT_RANGE}\n`);
    } else {
      const range = await subordinateRange(`/etc/sub${kind}`);
      await runChecked([
        requireTool(`new${kind}map`),
        `${pid}`,
        "0",
        `${userInfo()[kind]}`,
        "1",
        "1",
        ...range,
      ]);
    }
  }
}
