// Base images made of this machine's own programs, and a real registry on loopback to hold them.

import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { afterAll, beforeAll, onTestFinished, vi } from "vitest";
import { writeTar } from "../../client/files/write-tar.ts";
import { requireTool } from "../../host/tools.ts";
import { cachedOwners, forgetOwner } from "../cache.ts";
import { buildImage } from "../index.ts";
import { loadInput } from "../inputs/index.ts";
import { wholeMachine } from "../libraries/supply.ts";
import { assembleRoot } from "../root.ts";
import { mergeSettings } from "../settings.ts";
import { Workspace } from "../workspace.ts";
import { scratch, unpack } from "./fixtures.ts";

const TOOLS = ["bash", "cat", "chmod", "chown", "dd", "id", "ln", "ls", "mkdir", "rm", "sleep", "tail"];
export const LOGIN = "tester:correct-horse";

export const digestOf = (bytes) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;

/** Each entry is a tar header, with its `body`. */
export function tarOf(entries) {
  const tar = pack();
  for (const { body = "", ...header } of entries) tar.entry({ mtime: new Date(1e12), ...header }, body);
  tar.finalize();
  return buffer(tar);
}

/** A layer with a shell, a few tools and `paths`, each with its libraries. */
export async function layerOf(paths = []) {
  const files = [...TOOLS.map((name) => `/bin/${name}`), ...paths].map((host) => ({ host, guest: host }));
  const { program } = await loadInput({ path: "/bin/sh" });
  const request = {
    program,
    files,
    settings: mergeSettings([]),
    supply: wholeMachine,
    workspace: new Workspace(),
  };
  const stream = new PassThrough();
  return (await Promise.all([buffer(stream), writeTar((await assembleRoot(request)).root, stream)]))[0];
}

/** The layers of a base image that has bash, and BusyBox for everything else. */
export async function busyboxLayers() {
  const busybox = realpathSync(requireTool("busybox"));
  const names = execFileSync(busybox, ["--list"], { encoding: "utf8" }).trim().split("\n");
  const links = names.map((name) => ({ name: `sbin/${name}`, type: "symlink", linkname: busybox }));
  return [
    await layerOf([busybox]),
    await tarOf([{ name: "sbin/", type: "directory", mode: 0o755 }, ...links]),
  ];
}

export function configOf(layers, config = {}, architecture = "amd64") {
  const rootfs = { type: "layers", diff_ids: layers.map(digestOf) };
  const history = layers.map(() => ({ created: "2020-01-01T00:00:00Z" }));
  return Buffer.from(
    JSON.stringify({ architecture, os: "linux", created: history[0].created, config, rootfs, history }),
  );
}

/** Gives a test file a build cache of its own. */
export function isolateCache() {
  const folder = mkdtempSync(join(tmpdir(), "unikiln-cache-"));
  beforeAll(() => void vi.stubEnv("UNIKILN_BUILD_CACHE", folder));
  // Without root, the engine's files belong to the user's subordinate ids.
  afterAll(async () => {
    vi.stubEnv("UNIKILN_BUILD_CACHE", folder);
    for (const owner of await cachedOwners()) await forgetOwner(decodeURIComponent(owner));
    rmSync(folder, { recursive: true });
  }, 120_000);
  return folder;
}

export async function startRegistry({ isPrivate = false } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "unikiln-registry-"));
  const settings = {
    version: 0.1,
    log: { accesslog: { disabled: true } },
    storage: { filesystem: { rootdirectory: folder } },
    http: { addr: "127.0.0.1:0" },
  };
  if (isPrivate) {
    execFileSync("htpasswd", ["-Bbc", "-C", "4", join(folder, "users"), ...LOGIN.split(":")], {
      stdio: "ignore",
    });
    settings.auth = { htpasswd: { realm: "test", path: join(folder, "users") } };
  }
  writeFileSync(join(folder, "config.yml"), JSON.stringify(settings));
  const server = spawn("docker-registry", ["serve", join(folder, "config.yml")], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  let said = "";
  const host = await new Promise((resolve, reject) => {
    server.stderr.on("data", (text) => {
      said += text;
      const address = /listening on (127\.0\.0\.1:\d+)/.exec(said)?.[1];
      if (address) resolve(address);
    });
    server.on("error", reject).on("exit", () => reject(new Error(said)));
  });

  async function send(method, url, body, type = "application/octet-stream") {
    const headers = { authorization: `Basic ${btoa(LOGIN)}`, "content-type": type };
    const response = await fetch(new URL(url, `http://${host}`), { method, body, headers });
    if (!response.ok) throw new Error(await response.text());
    return response;
  }
  return {
    host,
    folder,
    /** Returns the image's reference. The tag is 1 unless the name has one. */
    async push(tagged, layers, config = {}) {
      const [name, tag = "1"] = tagged.split(":");
      async function blob(bytes, type) {
        const location = (await send("POST", `/v2/${name}/blobs/uploads/`)).headers.get("location");
        await send("PUT", `${location}&digest=${digestOf(bytes)}`, bytes);
        return { mediaType: `application/vnd.docker.${type}`, size: bytes.length, digest: digestOf(bytes) };
      }
      const mediaType = "application/vnd.docker.distribution.manifest.v2+json";
      const manifest = {
        schemaVersion: 2,
        mediaType,
        config: await blob(configOf(layers, config), "container.image.v1+json"),
        layers: await Promise.all(
          layers.map((layer) => blob(gzipSync(layer, { level: 1 }), "image.rootfs.diff.tar.gzip")),
        ),
      };
      await send("PUT", `/v2/${name}/manifests/${tag}`, JSON.stringify(manifest), mediaType);
      return `${host}/${name}:${tag}`;
    },
    async stop() {
      server.kill();
      await once(server, "exit");
      rmSync(folder, { recursive: true });
    },
  };
}

/** Sets a variable until the test ends. */
export function setVariable(name, value) {
  const before = process.env[name];
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.stubEnv(name, before));
}

/** The text of a file in an image. */
export async function textIn(image, path) {
  return readFileSync(join(await unpack(image.path), path), "utf8");
}

/** Builds a folder that holds `files`. The result has the build's `log`, and so has an error. */
export async function buildFolder(files, request = {}) {
  const log = [];
  const path = typeof files === "string" ? files : scratch(files);
  const building = buildImage({
    input: { path },
    output: join(scratch(), "image"),
    log: (line) => log.push(line),
    ...request,
  });
  const image = await building.catch((error) =>
    Promise.reject(Object.assign(error, { log: log.join("\n") })),
  );
  return { ...image, log: log.join("\n") };
}
