// buildah, inside the sandbox. Everything that it needs arrives as one tar stream, and the image leaves as another.

import { existsSync, readdirSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { runChecked, runChild } from "../../host/child.ts";
import { isRoot } from "../../host/sandbox.ts";
import { requireTool } from "../../host/tools.ts";
import { writeTar } from "../archives/pack.ts";
import { isLoopback } from "../sandbox/firewall.ts";
import { Sandbox } from "../sandbox/index.ts";
import type { Opening } from "../sandbox/limits.ts";
import { scan } from "../scan.ts";
import { type Folder, makeFolder, newFile, newFolder, place } from "../tree.ts";
import { authFile, buildFlags, type Engine, type EngineJob, imageWords, type LocalImage } from "./engine.ts";
import { Transcript } from "./transcript.ts";

const LIST_TIMEOUT_MS = 60_000;
const CONFIG = "/etc/containers";
const PROXIES = ["http_proxy", "https_proxy", "no_proxy"].flatMap((name) => [name, name.toUpperCase()]);
/** buildah is already in a user namespace, and must not make another. */
const ROOTLESS = {
  _CONTAINERS_USERNS_CONFIGURED: "done",
  _CONTAINERS_ROOTLESS_UID: "1000",
  _CONTAINERS_ROOTLESS_GID: "1000",
  XDG_RUNTIME_DIR: "/run",
  REGISTRY_AUTH_FILE: "/run/auth.json",
};

// One build at a time uses a store. Overlays are quick, but not every kernel and disk allows them here.
const PRELUDE = `
exec 9>lock
flock -n 9 || { echo "Waiting for another build to end." >&2; flock 9; }
rm -rf job; mkdir -p store job/tmp job/l job/u job/w job/m
driver=overlay
mount -n -t overlay -o lowerdir=job/l,upperdir=job/u,workdir=job/w,userxattr none job/m 2>/dev/null && umount -n job/m || driver=vfs
b() { buildah --root /work/store/$driver --runroot /run/containers --storage-driver $driver "$@" 9>&-; }
`;
const TIDY = "b rm --all >/dev/null 2>&1 || :; rm -rf job";
/** Arguments: buildah's command. A local image is loaded once, and named anew each time. */
const BUILD = `${PRELUDE}
tar -x -C / --no-overwrite-dir --warning=no-timestamp
exec </dev/null
while read -r id name; do
  [ -s store/local-$id ] || b pull --quiet docker-archive:job/local/$id >store/local-$id
  b tag "$(cat store/local-$id)" "$name"
done <job/local/names
if [ "$1" = pull ]; then b "$@" >job/id; else b "$@" >&2; fi
{ b push --quiet "$(cat job/id)" docker-archive:/dev/stdout && : >job/pushed; } | cat
[ -e job/pushed ]
${TIDY}`;

function ownStore(): string {
  const data = process.env.XDG_DATA_HOME || join(homedir(), ".local/share");
  return isRoot ? "/var/lib/containers/storage" : join(data, "containers/storage");
}

/** A name with a variable in its tag stands for every tag. */
function mentioned(job: EngineJob): LocalImage[] {
  const names = imageWords(job).flatMap((word) =>
    ["", "localhost/", "docker.io/", "docker.io/library/"].map((prefix) => prefix + word),
  );
  const matches = ({ name }: LocalImage, word: string): boolean =>
    name === word ||
    name === `${word}:latest` ||
    (/:.*\$/.test(word) && name.startsWith(word.replace(/\$.*/, "")));
  return job.localImages.filter((image) => names.some((word) => matches(image, word)));
}

/** The user's own Dockerfile may use a registry on the user's own machine. */
function openingsFor(job: EngineJob): Opening[] {
  const ports = imageWords(job).flatMap(
    (word) => /^(?:localhost|127\.0\.0\.1):(\d{1,5})(\/|$)/.exec(word)?.[1] ?? [],
  );
  const own = ports
    .map((port) => ({ range: "127.0.0.1", port: Number(port) }))
    .filter(({ port }) => port <= 65535);
  return [...job.limits.openings, ...(job.workspace.untrusted ? [] : own)];
}

/** Short names mean Docker Hub and loopback needs no TLS, as in Docker. This machine's own settings follow, and win. */
function addConfiguration(root: Folder, openings: Opening[]): void {
  const hosts = openings
    .filter(isLoopback)
    .flatMap(({ range, port }) => [`${range}:${port}`, `localhost:${port}`]);
  const insecure = [...new Set(hosts)].map((host) => `[[registry]]\nlocation = "${host}"\ninsecure = true\n`);
  const texts = {
    "registries.conf": `unqualified-search-registries = ["docker.io"]\n${insecure.join("")}`,
    "policy.json": '{"default": [{"type": "insecureAcceptAnything"}]}',
    "containers.conf": "[containers]\ndefault_sysctls = []\ndefault_ulimits = []\n",
    "mounts.conf": "",
  };
  for (const [name, text] of Object.entries(texts))
    place(root, `${CONFIG}/${name}`, newFile(Buffer.from(text)));
  const folder = `${CONFIG}/registries.conf.d`;
  const dropIns = existsSync(folder)
    ? readdirSync(folder)
        .sort()
        .map((name) => join(folder, name))
    : [];
  const own = [process.env.CONTAINERS_REGISTRIES_CONF || `${CONFIG}/registries.conf`, ...dropIns];
  for (const [index, path] of own.filter((each) => each.endsWith(".conf") && existsSync(each)).entries()) {
    place(root, `${folder}/${1000 + index}.conf`, scan(path, undefined));
  }
}

async function parcelFor(
  job: EngineJob,
  locals: LocalImage[],
  loaded: string,
  openings: Opening[],
): Promise<Folder> {
  const { source, workspace, signal } = job;
  const root = newFolder();
  const add = (path: string, bytes: string | Buffer): void =>
    place(root, path, newFile(Buffer.from(bytes), 0o600));
  addConfiguration(root, openings);
  add("/run/auth.json", authFile(job));
  for (const [index, secret] of Object.values(job.secrets).entries()) add(`/run/secret-${index}`, secret);
  add("/work/job/local/names", locals.map(({ id, name }) => `${id} ${name}\n`).join(""));
  for (const { id, name } of locals.filter((image) => !loaded.includes(image.id))) {
    workspace.log(`Taking ${name} from this machine's images.`);
    const path = workspace.newPath();
    await runChecked([requireTool("buildah"), "push", "--quiet", id, `docker-archive:${path}`], { signal });
    place(root, `/work/job/local/${id}`, scan(path, undefined));
  }
  if ("context" in source) {
    add("/work/job/Dockerfile", source.dockerfile);
    add("/work/job/ignore", "");
    makeFolder(root, "/work/job").entries.set("context", source.context);
  }
  return root;
}

function commandFor(job: EngineJob, hasLocals: boolean): string[] {
  if ("reference" in job.source) {
    return ["pull", `--policy=${hasLocals ? "missing" : "always"}`, "--", job.source.reference];
  }
  return [
    ...["build", "--layers", "--force-rm", "--format=docker", "--isolation=rootless", "--runtime=runc"],
    // "host" is the sandbox's network. Raw sockets would pass by its firewall.
    ...["--network=host", "--cap-drop=NET_RAW", "--ignorefile=/work/job/ignore", ...buildFlags(job)],
    ...(job.fresh && !hasLocals ? ["--pull-always"] : []),
    ...Object.keys(job.secrets).map((id, index) => `--secret=id=${id},src=/run/secret-${index}`),
    ...["--iidfile=job/id", "--file=/work/job/Dockerfile", "job/context"],
  ];
}

export const buildah: Engine = {
  async localImages(untrusted) {
    if (!existsSync(ownStore()) && !process.env.CONTAINERS_STORAGE_CONF) return [];
    const list = [requireTool("buildah"), "images", "--no-trunc", "--format={{.ID}} {{.Name}}:{{.Tag}}"];
    const { stdout } = await runChild(list, { timeoutMs: LIST_TIMEOUT_MS });
    const images = [...stdout.matchAll(/([0-9a-f]{64}) ([^<\s]+)$/gm)].map(([, id = "", name = ""]) => ({
      id,
      name,
    }));
    // Only Docker Hub's official images are known to be nobody's secret.
    return images.filter(({ name }) => !untrusted || name.startsWith("docker.io/library/"));
  },

  async produce(job, output) {
    const [engine, openings, locals] = [requireTool("buildah"), openingsFor(job), mentioned(job)];
    requireTool("runc");
    await mkdir(job.store, { recursive: true, mode: 0o700 });
    const sandbox = await Sandbox.create(job.store, { ...job.limits, openings }, engine, job.signal);
    const env = { ...Object.fromEntries(PROXIES.map((name) => [name, process.env[name]])), ...ROOTLESS };
    const transcript = new Transcript(job);
    let succeeded = false;
    try {
      const loaded = await sandbox.shell("find store -maxdepth 1 -name 'local-*' -size +0 2>/dev/null || :");
      const parcel = await parcelFor(job, locals, loaded, openings);
      const command = ["sh", "-ec", BUILD, "sh", ...commandFor(job, locals.length > 0)];
      const child = sandbox.start(command, { stdin: "pipe", stdout: output, env });
      const sending = writeTar(parcel, child.stdin).catch((error) => error);
      const [{ exitCode }] = await Promise.all([child.exited, transcript.read(child.stderr)]);
      sandbox.signal.throwIfAborted();
      const unsent = await sending;
      if (unsent?.name === "UnikilnError") throw unsent;
      if (exitCode !== 0) throw transcript.failure("buildah", await sandbox.refused());
      succeeded = true;
    } finally {
      // What is kept may take half of the disk limit, which leaves the next build the other half.
      const evict = `[ "$(du -skx store | cut -f1)" -lt ${job.limits.diskMib * 512} ] || rm -rf store`;
      const tidy = `flock -n lock true || exit 0\n${PRELUDE}${succeeded ? "rm -rf job" : TIDY}\n${evict}`;
      await sandbox.shell(tidy, env).catch(() => undefined);
      await sandbox.close();
    }
  },
};
