/**
 * Databases for a guest. Each is seeded once, in a sandbox, and its data packed. Every boot then gets a new server
 * on a new copy of that, in memory.
 */
import type { FileHandle } from "node:fs/promises";
import { dirname } from "node:path";
import type { Companions } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { drain, FIRST_EXTRA_FD, startChild } from "../../host/child.ts";
import { Namespace } from "../../host/namespace.ts";
import { descriptorPath, SANDBOX_ENV, shareBytes } from "../../host/sandbox.ts";
import { requireTool, type Tool } from "../../host/tools.ts";
import { throwIfCancelled } from "../guest/failures.ts";
import { type Service, sandboxed } from "./service.ts";

interface Kind {
  title: string;
  tool: Tool;
  /** Shell scripts, with the tool's folder first on the PATH. `seed` makes `data` from its standard input. */
  seed: string;
  serve: string;
  ready: RegExp;
}

const KINDS: Record<keyof Companions, Kind> = {
  postgres: {
    title: "PostgreSQL",
    tool: "initdb",
    seed: `
      initdb -D data -U postgres --auth=trust --encoding=UTF8 --locale=C --wal-segsize=1 --no-sync >/dev/null
      printf '%s\\n' 'local all all trust' 'host app app all trust' >data/pg_hba.conf
      printf '%s\\n' "listen_addresses='0.0.0.0'" "unix_socket_directories='/dev/shm'" fsync=off jit=off \\
        max_connections=500 shared_buffers=64MB max_wal_size=128MB >>data/postgresql.conf
      pg_ctl -s -D data -l log start </dev/null || cat log
      psql -qX -h /dev/shm -U postgres -c 'create user app' -c 'create database app owner app' </dev/null
      psql -qX -h /dev/shm -U app -v ON_ERROR_STOP=1 -f - >/dev/null
      pg_ctl -s -D data stop`,
    serve: "exec postgres -D data",
    ready: /ready to accept connections/,
  },
  redis: {
    title: "Redis",
    tool: "redis-server",
    seed: `
      mkdir data
      redis-server --dir data --loglevel warning --maxmemory 1gb >/dev/null &
      until redis-cli ping >/dev/null 2>&1 </dev/null; do sleep 0.01; done
      { tr -d '\\r' | grep -v '^ *#'; printf '\\nSAVE\\n'; } | redis-cli --no-raw >replies
      ! grep -m 1 -e '^(error)' -e '^Invalid argument' replies || exit 1`,
    serve:
      "exec redis-server --dir data --save '' --protected-mode no --maxmemory 1gb --maxclients 19000 --tcp-backlog 4096",
    ready: /Ready to accept connections/,
  },
};

const SEED_TIMEOUT_MS = 120_000;

function script(kind: Kind, body: string): { program: string; command: string[] } {
  const program = requireTool(kind.tool);
  return { program, command: ["/bin/sh", "-ec", `PATH=$0:$PATH; cd /dev/shm\n${body}`, dirname(program)] };
}

async function pack(kind: Kind, seed: string, archive: FileHandle, signal?: AbortSignal): Promise<void> {
  const { program, command } = script(kind, `{ ${kind.seed}\n} >&2; exec tar -c data`);
  const namespace = await Namespace.create();
  try {
    const options = {
      env: SANDBOX_ENV,
      stdin: "pipe",
      stdout: archive.fd,
      timeoutMs: SEED_TIMEOUT_MS,
      signal,
    } as const;
    const child = startChild(sandboxed(namespace, command, program), options);
    child.stdin.end(seed);
    const [{ exitCode, timedOut }, said] = await Promise.all([child.exited, drain(child.stderr, 1000)]);
    throwIfCancelled(signal);
    if (exitCode === 0) return;
    const why = timedOut
      ? `it took over ${SEED_TIMEOUT_MS / 1000} s`
      : said.trim().replace("psql:<stdin>:", "line ");
    throw new UnikilnError(
      "invalid_config",
      `The companion ${kind.title} could not be seeded: ${why}\nCorrect its seed file.`,
    );
  } finally {
    await namespace.close();
  }
}

/** Gives `work` a service for each companion, by the host name that it has. */
export async function withCompanions<T>(
  companions: Companions,
  signal: AbortSignal | undefined,
  work: (services: Record<string, Service>) => Promise<T>,
): Promise<T> {
  const archives: FileHandle[] = [];
  const services: Record<string, Service> = {};
  try {
    for (const [host, kind] of Object.entries(KINDS)) {
      const companion = companions[host as keyof Companions];
      if (!companion) continue;
      const archive = await shareBytes("");
      archives.push(archive);
      await pack(kind, companion.seed ?? "", archive, signal);
      const serve = script(
        kind,
        `tar -xf ${descriptorPath(FIRST_EXTRA_FD)}; ${kind.serve} ${FIRST_EXTRA_FD}<&-`,
      );
      services[host] = { ...serve, name: kind.title, ready: kind.ready, extra: [archive.fd] };
    }
    return await work(services);
  } finally {
    for (const archive of archives) await archive.close();
  }
}
