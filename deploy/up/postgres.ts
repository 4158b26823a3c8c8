/**
 * A private PostgreSQL, reached only by a socket in its own folder. It is given that folder as a descriptor, so
 * neither the length of the path nor the permissions along it matter: under root it runs as another user.
 */
import {
  closeSync,
  existsSync,
  openSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Connection } from "../../api/index.ts";
import { UnikilnError } from "../../core/errors.ts";
import { type ChildOptions, FIRST_EXTRA_FD, runChecked, runChild, startChild } from "../../host/child.ts";
import { environment } from "../../host/environment.ts";
import { postgresqlDirs, requireTool } from "../../host/tools.ts";
import { type Home, lock } from "./home.ts";
import type { Part } from "./supervisor.ts";

const FOLDER = `/proc/self/fd/${FIRST_EXTRA_FD}`;
const NAME = "unikiln";
/** It only names the socket. */
const PORT = 5432;
const SOCKET = `.s.PGSQL.${PORT}`;
const NOBODY = 65534;
const SETTINGS = {
  listen_addresses: "",
  port: PORT,
  unix_socket_directories: FOLDER,
  // Files in its own folder, so that a kill leaves none in /dev/shm.
  dynamic_shared_memory_type: "mmap",
  shared_buffers: "32MB",
  jit: "off",
};

/** Every setting is given, since the driver takes the rest from PG* variables that are meant for another server. */
export function postgresConnection(home: Pick<Home, "socketPath">): Connection {
  const host = home.socketPath("postgres");
  return { host, port: PORT, user: NAME, database: NAME, ssl: false, options: "-c search_path=public" };
}

/** PostgreSQL refuses to run as root. It then runs as its folder's owner, which starts as `postgres` or nobody. */
async function owner(folder: string): Promise<Pick<ChildOptions, "uid" | "gid">> {
  const self = process.getuid?.();
  if (self !== 0) {
    if (statSync(folder).uid === self) return {};
    throw new UnikilnError(
      "invalid_config",
      `${folder} belongs to another user. Start the service as before, or set UNIKILN_HOME to another folder.`,
    );
  }
  if (statSync(folder).uid === 0) {
    const [, , uid = NOBODY, gid = NOBODY] = (await runChild(["getent", "passwd", "postgres"])).stdout.split(
      ":",
    );
    // A copy of the data that root made is root's throughout.
    await runChecked(["chown", "-hR", `${uid}:${gid}`, folder]);
  }
  const { uid, gid } = statSync(folder);
  return { uid, gid };
}

/** Data can be read only by the major version that wrote it, which may no longer be the newest installed. */
function serverFor(data: string): string {
  const version = readFileSync(join(data, "PG_VERSION"), "utf8").trim();
  const servers = postgresqlDirs().map((folder) => join(folder, "postgres"));
  return servers.find((path) => path.includes(`/${version}/`) && existsSync(path)) ?? requireTool("postgres");
}

/** A client program of the same version as the server. */
export function postgresTool(root: string, name: "pg_dump" | "pg_restore"): string {
  return join(dirname(realpathSync(serverFor(join(root, "postgres", "data")))), name);
}

/** `data` appears only when it is whole. */
async function initialise(folder: string, options: ChildOptions): Promise<void> {
  const initdb = requireTool("initdb");
  const fresh = ["-D", `${FOLDER}/new`];
  rmSync(join(folder, "new"), { recursive: true, force: true });
  await runChecked([initdb, ...fresh, "-U", NAME, "--auth=trust", "--encoding=UTF8", "--locale=C"], options);
  await runChecked(
    [join(dirname(initdb), "postgres"), "--single", ...fresh, "-c", "exit_on_error=on", "postgres"],
    {
      ...options,
      input: `create database ${NAME}\n`,
    },
  );
  renameSync(join(folder, "new"), join(folder, "data"));
}

export function postgres(home: Home): Part {
  const folder = home.path("postgres");
  const data = join(folder, "data");
  const pidFile = join(data, "postmaster.pid");
  return {
    name: "postgres",
    // A fast shutdown. SIGTERM would wait for every client to leave.
    stopSignal: "SIGINT",

    async start(logFd, signal) {
      const user = await owner(folder);
      const fd = openSync(folder, "r");
      try {
        // Every process of a server inherits this lock, so to get it is to know that the last one has gone.
        if (!(await lock(fd, 60, signal))) {
          throw new UnikilnError(
            "conflict",
            `An earlier PostgreSQL still uses ${folder}. End it, then try again.`,
          );
        }
        // After a power cut these name a process id that something else may now have.
        for (const stale of [pidFile, join(folder, `${SOCKET}.lock`)]) rmSync(stale, { force: true });

        const options = { ...user, cwd: "/", env: { PATH: environment.PATH, LC_ALL: "C" }, extra: [fd] };
        if (!existsSync(data)) await initialise(folder, { ...options, signal });
        const settings = Object.entries(SETTINGS).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
        const command = [serverFor(data), "-D", `${FOLDER}/data`, ...settings];
        return startChild(command, { ...options, stdout: logFd, stderr: logFd });
      } finally {
        closeSync(fd);
      }
    },

    // As pg_ctl does: the last line of this file is the server's status.
    isReady: () =>
      readFile(pidFile, "utf8").then(
        (text) => /^ready\s*$/m.test(text),
        () => false,
      ),
  };
}
