// Real programs under their real clients. Each function is the body of a test, on either target.

import { randomBytes } from "node:crypto";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { ExtraFile } from "../../builder/index.ts";
import type { TargetName } from "../../core/config.ts";
import { type Command, runChecked } from "../../host/child.ts";
import { type Guest, type GuestOptions, withGuest } from "../../runner/index.ts";
import { imageOf, newPath, sourceDir } from "./compile.ts";
import { debianRoot, shellImage } from "./debian.ts";
import { run } from "./run.ts";

const PATIENCE = { timeout: 240_000, interval: 300 };
const programs = join(sourceDir, "programs");

/** Runs a client beside the guest, and gives its output. */
type Client = (...command: Command) => Promise<string>;

function serving(options: GuestOptions, port: number, work: (client: Client, guest: Guest) => Promise<void>) {
  return withGuest(options, async (guest) => {
    await guest.started();
    const isOpen = () =>
      guest.connect(port, 1000).then(
        (socket) => !!socket.destroy(),
        () => guest.stopped.aborted,
      );
    await expect.poll(isOpen, PATIENCE).toBe(true);
    guest.throwIfStopped();
    const client: Client = async (...command) => {
      const { exitCode, stdout, stderr } = await guest.run(command, { timeoutMs: PATIENCE.timeout });
      expect(exitCode, `${command.join(" ")}\n${stderr}\n${guest.console.text()}`).toBe(0);
      return stdout.trim();
    };
    await work(client, guest);
  }).catch((error) => {
    error.message += `\n${error.console ?? ""}`;
    throw error;
  });
}

async function debian(name: "base" | "servers", files: ExtraFile[] = []): Promise<string> {
  return shellImage(newPath("image"), await debianRoot(name), { files });
}

/** A folder that holds a certificate for localhost and its key. */
async function newCertificate(): Promise<string> {
  const folder = newPath("tls");
  mkdirSync(folder);
  const kind = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost".split(" ");
  await runChecked(["openssl", "req", ...kind, "-keyout", "key.pem", "-out", "certificate.pem"], {
    cwd: folder,
  });
  return folder;
}

const CURL = ["curl", "-fsS", "--noproxy", "*"];

async function expectLoadServed(client: Client, url: string): Promise<void> {
  expect(await client("ab", "-n", "200", "-c", "10", url)).toMatch(
    /Complete requests: +200\nFailed requests: +0\nTotal/,
  );
}

export async function redis(target: TargetName): Promise<void> {
  const path = (await runChecked(["sh", "-c", "command -v redis-server"])).trim();
  const image = await imageOf(path, {
    settings: { args: ["--protected-mode", "no", "--enable-debug-command", "yes"] },
  });
  await serving({ image, target }, 6379, async (client, guest) => {
    const cli = (...words: string[]) => client("redis-cli", "-h", guest.address, ...words);
    await client("redis-benchmark", "-h", guest.address, "-t", "incr", "-n", "1000", "-c", "20");
    await cli("DEBUG", "POPULATE", "5000");
    expect(await cli("BGSAVE")).toBe("Background saving started");
    await cli("INCR", "counter:__rand_int__");
    await expect
      .poll(() => cli("INFO"), PATIENCE)
      .toMatch(/rdb_bgsave_in_progress:0\s.*rdb_last_bgsave_status:ok/s);
    // What the child saved is the data as it was at the fork.
    await cli("DEBUG", "RELOAD", "NOSAVE");
    expect([await cli("DBSIZE"), await cli("GET", "counter:__rand_int__")]).toEqual(["5001", "1000"]);
    await cli("SHUTDOWN").catch(() => {});
    expect(await guest.ended(60)).toMatchObject({ exitCode: 0, signal: 0 });
  });
}

export async function nginx(target: TargetName): Promise<void> {
  const tls = await newCertificate();
  const large = randomBytes(1 << 19).toString("hex");
  writeFileSync(join(tls, "large"), large);
  writeFileSync(
    join(tls, "tls.conf"),
    `server { listen 443 ssl; ssl_certificate /tls/certificate.pem; ssl_certificate_key /tls/key.pem;
      root /var/www/html; location /worker { return 200 $pid; } location /files/ { alias /run/; } }`,
  );
  const image = await debian("base", [
    { host: tls, guest: "/tls" },
    { host: join(tls, "tls.conf"), guest: "/etc/nginx/conf.d/" },
    { host: join(tls, "large"), guest: "/var/www/html/" },
  ]);
  // It becomes a daemon, as it is configured to. The shell reloads it once a client has asked for /reload.
  const COMMAND =
    "nginx && until grep -q /reload /var/log/nginx/access.log; do sleep 0.3; done; nginx -s reload; sleep 1000";
  await serving({ image, target, env: { COMMAND } }, 80, async (client, { address }) => {
    const trusting = [
      ...CURL,
      "--cacert",
      join(tls, "certificate.pem"),
      "--resolve",
      `localhost:443:${address}`,
    ];
    const secure = (path: string) => client(...trusting, `https://localhost${path}`);
    expect(await client(...CURL, `http://${address}/`)).toContain("Welcome to nginx!");
    expect(
      [await client(...CURL, `http://${address}/large`), await secure("/large")].map((it) => it === large),
    ).toEqual([true, true]);
    await expectLoadServed(client, `http://${address}/`);
    const worker = await secure("/worker");
    expect(worker).not.toBe(await secure("/files/nginx.pid"));
    await secure("/worker/reload");
    await expect.poll(() => secure("/worker"), PATIENCE).not.toBe(worker);
  });
}

export async function bash(target: TargetName): Promise<void> {
  const image = await debian("base", [{ host: join(programs, "pipelines.bash"), guest: "/app/" }]);
  const { stdout, status, console } = await run({
    image,
    target,
    memoryMib: 512,
    env: { COMMAND: "/app/pipelines.bash" },
  });
  expect(stdout.split("\n"), console).toEqual([
    "pipeline: 987",
    "broken pipe: 141",
    "gzip: 300000",
    "substitution: one+two",
    "a here string",
    "killed: 143",
    "trapped",
    "timeout: 124",
    "through a FIFO",
    "files: ./copy/b/file ./link/b/file ./moved/b/file",
    "from a coprocess",
    "",
  ]);
  expect(status).toBe(3);
}

/** Four processes write at once, with each kind of journal. */
export async function sqlite(target: TargetName): Promise<void> {
  const COMMAND = `for mode in delete wal; do
    sqlite3 $mode "pragma journal_mode=$mode; create table counter (n); insert into counter values (0)"
    for writer in 1 2 3 4; do
      yes 'update counter set n = n + 1;' | head -50 | sqlite3 -cmd '.timeout 100000' $mode &
    done
    wait
    sqlite3 $mode 'select n from counter; pragma integrity_check'
  done`;
  const { stdout, console } = await run({
    image: await debian("base"),
    target,
    memoryMib: 512,
    env: { COMMAND },
  });
  expect(stdout, console).toBe("delete\n200\nok\nwal\n200\nok\n");
}

export async function python(target: TargetName): Promise<void> {
  const image = await debian("base", [
    { host: await newCertificate(), guest: "/tls" },
    { host: join(programs, "libraries.py"), guest: "/app/" },
  ]);
  const env = { COMMAND: "python3 -u /app/libraries.py" };
  const { stdout, status, console } = await run({ image, target, memoryMib: 512, env });
  expect(stdout, console).toBe(
    "ssl: HELLO\nasyncio: 5\nsubprocess: TEXT\nsqlite3: 499500\nmultiprocessing: [1, 2, 3]\n",
  );
  expect(status).toBe(0);
}

export async function postgresql(target: TargetName): Promise<void> {
  const COMMAND = `PATH=/usr/lib/postgresql/15/bin:$PATH
    install -d -o nobody /data /var/run/postgresql
    exec setpriv --reuid nobody --regid nogroup --clear-groups sh -ec "initdb -U postgres /data
      echo 'host all all all trust' >>/data/pg_hba.conf; exec postgres -D /data -h '*'"`;
  await serving({ image: await debian("servers"), target, env: { COMMAND } }, 5432, async (client, guest) => {
    const server = ["-h", guest.address, "-U", "postgres"];
    const query = (sql: string) => client("psql", ...server, "-XAtc", sql);
    await expect.poll(() => query("select 1"), PATIENCE).toBe("1");
    await client("pgbench", ...server, "-i", "postgres");
    expect(await client("pgbench", ...server, "-c", "4", "-t", "50", "postgres")).toContain(
      "actually processed: 200/200",
    );
    // A parallel query uses POSIX shared memory and background workers.
    const balanced = "select sum(abalance) = (select sum(delta) from pgbench_history) from pgbench_accounts";
    expect(await query(`checkpoint; set force_parallel_mode = on; ${balanced}`)).toBe("CHECKPOINT\nSET\nt");
  });
}

async function expectServer(
  target: TargetName,
  file: string,
  COMMAND: string,
  greeting: string,
): Promise<void> {
  const image = await debian("servers", [{ host: file, guest: "/app/" }]);
  await serving({ image, target, env: { COMMAND } }, 8080, async (client, { address }) => {
    expect(await client(...CURL, `http://${address}:8080/`)).toBe(greeting);
    expect(await client(...CURL, `http://${address}:8080/child`)).toBe("from a child");
    await expectLoadServed(client, `http://${address}:8080/`);
  });
}

export function node(target: TargetName): Promise<void> {
  return expectServer(target, join(programs, "server.cjs"), "exec node /app/server.cjs", "from Node");
}

export async function java(target: TargetName): Promise<void> {
  const classes = newPath("classes");
  await runChecked(["javac", "--release", "17", "-d", classes, join(programs, "Server.java")]);
  const command = "exec /usr/lib/jvm/java-17-openjdk-amd64/bin/java -cp /app Server";
  await expectServer(target, join(classes, "Server.class"), command, "from Java");
}

export async function tokio(target: TargetName): Promise<void> {
  const cwd = newPath("tokio");
  cpSync(join(programs, "tokio"), cwd, { recursive: true });
  await runChecked(["cargo", "build", "--target-dir", "built"], { cwd });
  await expectServer(
    target,
    join(cwd, "built", "debug", "tokio-server"),
    "exec /app/tokio-server",
    "from Tokio",
  );
}

export async function entrypoint(target: TargetName): Promise<void> {
  const script = newPath("entrypoint.sh");
  writeFileSync(script, '#!/bin/sh\nexport PREPARED=yes\nexec "$@"\n');
  const program = "/usr/bin/printenv";
  const image = await imageOf(script, {
    files: [{ host: program, guest: program }],
    settings: { args: [program, "PREPARED"] },
  });
  expect(await run({ image, target })).toMatchObject({ stdout: "yes\n", status: 0 });
}
