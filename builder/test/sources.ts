// What ADD can fetch, on loopback: files over HTTP, and a Git repository.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `127.0.0.1:${server.address().port}`;
}

/** Serves `files`, which the caller may change, by their paths. */
export async function serveFiles(files) {
  const server = createHttpServer(({ url }, response) =>
    response.writeHead(url in files ? 200 : 404).end(files[url]),
  );
  return { host: await listen(server), stop: () => server.close() };
}

/** Serves a repository whose branch `main` has the one file `f`. `commit` changes it, and returns the hash. */
export async function serveRepository() {
  const folder = mkdtempSync(join(tmpdir(), "unikiln-git-"));
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  const git = (...args) => execFileSync("git", [...identity, ...args], { cwd: join(folder, "app.git") });
  execFileSync("git", ["init", "-q", "-b", "main", "app.git"], { cwd: folder });
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    const daemon = ["daemon", "--inetd", "--export-all", "--log-destination=none", `--base-path=${folder}`];
    spawn("git", daemon, { stdio: [socket, socket, "ignore"] }).on("exit", () => socket.destroy());
  });
  const host = await listen(server);
  return {
    host,
    url: `git://${host}/app.git`,
    commit(text) {
      writeFileSync(join(folder, "app.git/f"), text);
      git("add", "f");
      git("commit", "-q", "-m", "Change f");
      return git("rev-parse", "HEAD").toString().trim();
    },
    stop() {
      server.close();
      rmSync(folder, { recursive: true });
    },
  };
}
