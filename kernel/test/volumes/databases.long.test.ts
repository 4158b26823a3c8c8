// Databases on the unikernel keep every write that they acknowledged, through power cuts.
//
// One run is recorded for each. Every cut is then made from the recording, replayed, judged by e2fsck, and copied out
// for the same database to recover on the host. UNIKILN_CUTS sets how many there are.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { buildImage } from "../../../builder/index.ts";
import { runChecked, runChild, startChild } from "../../../host/child.ts";
import { isRoot } from "../../../host/sandbox.ts";
import { requireTool } from "../../../host/tools.ts";
import { awaitAnswer, type Guest } from "../../../runner/index.ts";
import { imageOf, newPath, sourceDir } from "../compile.ts";
import { marksIn, withRecording } from "./cuts.ts";
import { untilPrinted } from "./drives.ts";

const CUTS = Number(process.env.UNIKILN_CUTS ?? 100);
const WRITES = 200;
const timeout = 1_800_000;

interface Database {
  image: string;
  /** Where its volume is. */
  path: string;
  /** Makes numbered writes from 1 on, and calls `acknowledged` after each, unless the program marks them itself. */
  write(guest: Guest, acknowledged: () => void): Promise<void>;
  /** Recovers from a copy of the volume's files, checks them, and gives how many of the writes they hold. */
  recover(folder: string): Promise<number>;
}

function expectSurvival({ image, path, write, recover }: Database): Promise<void> {
  return withRecording(256, async (recording) => {
    const acknowledgedAt: number[] = [];
    await recording.run({ image, volumes: [{ source: recording.volume, path }] }, (guest) =>
      write(guest, () => acknowledgedAt.push(recording.logEnd())),
    );
    acknowledgedAt.push(...marksIn(recording.events()).map(({ logEnd }) => logEnd));
    expect(acknowledgedAt.length).toBeGreaterThanOrEqual(WRITES);
    for await (const { folder, logEnd } of recording.cuts(CUTS, acknowledgedAt[0] ?? 0))
      expect(await recover(folder)).toBeGreaterThanOrEqual(
        acknowledgedAt.filter((at) => at <= logEnd).length,
      );
  });
}

/** Runs a client once for each write, so that none is sent before the last was acknowledged. */
async function inTurn(
  guest: Guest,
  commandOf: (id: number) => string[],
  reply: RegExp,
  acknowledged: () => void,
): Promise<void> {
  for (let id = 1; id <= WRITES; id++) {
    expect((await guest.run(commandOf(id), { timeoutMs: 120_000 })).stdout).toMatch(reply);
    acknowledged();
  }
}

test("SQLite, with a rollback journal and then a write-ahead log", { timeout }, async () => {
  const program = newPath("ledger");
  await runChecked(["gcc", "-O1", join(sourceDir, "volumes", "ledger.c"), "-lsqlite3", "-o", program]);
  await expectSurvival({
    image: await imageOf(program, { settings: { args: ["/data/ledger.db"] } }),
    path: "/data",
    write: (guest) => untilPrinted(guest, new RegExp(`committed ${WRITES}\n`)),
    async recover(folder) {
      const [integrity, rows] = (await runChecked([program, join(folder, "ledger.db"), "check"])).split("\n");
      expect(integrity).toBe("ok");
      return Number(rows);
    },
  });
});

test("Redis with appendfsync always, while it rewrites its log", { timeout }, async () => {
  const args = [
    "--appendonly",
    "yes",
    "--appendfsync",
    "always",
    "--save",
    "",
    "--protected-mode",
    "no",
    "--dir",
    "/data",
  ];
  const { path: image } = await buildImage({
    input: { catalog: "redis" },
    output: newPath("image"),
    settings: { args },
  });
  await expectSurvival({
    image,
    path: "/data",
    async write(guest, acknowledged) {
      await awaitAnswer(guest, { port: 6379, path: "/", protocol: "redis" }, 120);
      const client = ["redis-cli", "-h", guest.address];
      const commandOf = (id: number): string[] => {
        const rewrite = id % 40 === 0 ? `${client.join(" ")} bgrewriteaof >/dev/null; ` : "";
        return [
          "sh",
          "-c",
          `${rewrite}exec "$@"`,
          "sh",
          ...client,
          "rpush",
          "rows",
          `${id} ${"x".repeat(id * 30)}`,
        ];
      };
      await inTurn(guest, commandOf, /^\d+$/m, acknowledged);
    },
    async recover(folder) {
      const socket = join(folder, "socket");
      const flags = ["--port", "0", "--unixsocket", socket, "--appendonly", "yes", "--dir", folder];
      const server = startChild([requireTool("redis-server"), ...flags], {
        stdout: "ignore",
        timeoutMs: 120_000,
      });
      const ask = async (...words: string[]): Promise<string> =>
        (await runChild(["redis-cli", "-s", socket, ...words])).stdout;
      try {
        await expect.poll(() => ask("ping"), { timeout: 60_000 }).toBe("PONG\n");
        const ids = (await ask("lrange", "rows", "0", "-1")).match(/^\d+/gm) ?? [];
        expect(ids).toEqual(ids.map((_, index) => `${index + 1}`));
        return ids.length;
      } finally {
        await server.kill();
      }
    },
  });
});

test("PostgreSQL under pgbench", { timeout }, async () => {
  const { path: image } = await buildImage({ input: { catalog: "postgres" }, output: newPath("image") });
  const balances =
    "(select sum(abalance) from pgbench_accounts) = (select coalesce(sum(delta), 0) from pgbench_history)";
  await expectSurvival({
    image,
    path: "/tmp",
    async write(guest, acknowledged) {
      await awaitAnswer(guest, { port: 5432, path: "/", protocol: "postgres" }, 600);
      const server = ["-h", guest.address, "-U", "postgres"];
      const psql = (...commands: string[]): string[] => [
        requireTool("psql"),
        "-X",
        ...server,
        ...commands.flatMap((it) => ["-c", it]),
      ];
      await guest.run(psql("create table rows (id int)"), { timeoutMs: 120_000 });
      const load = guest.run([requireTool("pgbench"), ...server, "-n", "-c", "4", "-t", "300", "postgres"], {
        timeoutMs: timeout,
      });
      const commandOf = (id: number): string[] =>
        psql(...(id % 70 === 0 ? ["checkpoint"] : []), `insert into rows values (${id})`);
      await inTurn(guest, commandOf, /INSERT 0 1/, acknowledged);
      expect((await load).stdout).toContain("1200/1200");
    },
    async recover(folder) {
      const cluster = join(folder, "cluster");
      rmSync(join(cluster, "postmaster.pid"), { force: true });
      // It refuses to run as root.
      if (isRoot) await runChecked(["chown", "-R", "65534:65534", folder]);
      const input = `select 'rows=' || count(*) from rows having count(*) = coalesce(max(id), 0) and ${balances}\n`;
      const command = [requireTool("postgres"), "--single", "-F", "-D", cluster, "postgres"];
      const output = await runChecked(command, {
        input,
        cwd: folder,
        ...(isRoot && { uid: 65534, gid: 65534 }),
      });
      return Number(/rows=(\d+)/.exec(output)?.[1]);
    },
  });
});
