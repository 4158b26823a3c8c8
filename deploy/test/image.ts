/** `docker compose build` with no container registry: the base is made of Debian's packages and conda-forge's Node. */
import { chmodSync, cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { runChecked, startChild } from "../../host/child.ts";
import { cacheHome } from "../../host/environment.ts";
import { Namespace } from "../../host/namespace.ts";
import { packageRoot } from "../../host/paths.ts";
import { startDaemon } from "./docker.ts";
import { nodeFromConda } from "./tools.ts";

const AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt";
const PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/** slirp4netns answers here. */
const RESOLVER = "10.0.2.3";

const answerOf = async (...command: string[]): Promise<string> => (await runChecked(command)).trim();
const copy = (from: string, to: string) => runChecked(["cp", "-a", "--reflink=auto", `${from}/.`, to]);

/** Returns the image's variables. With them, its package managers trust whichever mirrors this machine does. */
async function makeBase(root: string, nodeMajor: string): Promise<string[]> {
  const mirror = process.env.UNIKILN_DEBIAN_MIRROR;
  const bootstrap = ["mmdebstrap", "--variant=apt", "bookworm", root, ...(mirror ? [mirror] : [])];
  await runChecked(["unshare", "--mount", ...bootstrap]);
  await copy(dirname(dirname(await nodeFromConda(nodeMajor))), join(root, "opt/node"));
  for (const name of ["node", "npm"]) symlinkSync(`/opt/node/bin/${name}`, join(root, "usr/local/bin", name));
  // This Node looks for OpenSSL's settings where it was first installed, and fails if it may not look there.
  chmodSync(join(root, "root"), 0o711);
  cpSync(AUTHORITIES, join(root, "etc/authorities.pem"));
  const trusting = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "CARGO_HTTP_CAINFO"];
  return [`PATH=${PATH}`, ...trusting.map((name) => `${name}=/etc/authorities.pem`)];
}

/** This machine's Rust and Go, in place of downloads from their makers. */
async function addToolchains(root: string): Promise<string[]> {
  await runChecked([process.execPath, "scripts/setup.mjs", "rust-target", "go"], { cwd: packageRoot });
  const [sysroot, version] = [await answerOf("rustc", "--print", "sysroot"), await answerOf("rustc", "-V")];
  mkdirSync(join(root, "opt/rust"));
  for (const part of ["bin", "lib"]) await copy(join(sysroot, part), join(root, "opt/rust", part));
  const source = join(cacheHome(), `rust-src-${version.split(" ")[1]}`, "lib");
  if (existsSync(source)) await copy(source, join(root, "opt/rust/lib"));
  await copy(await answerOf("go", "env", "GOROOT"), join(root, "opt/go"));
  // This spares compiling the engine's dependencies, which takes minutes.
  mkdirSync(join(root, "root/.cache"), { recursive: true });
  await copy(await answerOf("go", "env", "GOCACHE"), join(root, "root/.cache/go-build"));
  return [`PATH=${PATH}:/opt/rust/bin:/opt/go/bin`];
}

/** The tarball holds what set-up has built here. */
async function contextWithTarball(context: string): Promise<string> {
  mkdirSync(context);
  await runChecked(["npm", "pack", "--ignore-scripts", "--pack-destination", context], { cwd: packageRoot });
  for (const part of ["docker-compose.yml", "Dockerfile", ".dockerignore", "deploy/bin"])
    cpSync(join(packageRoot, part), join(context, part), { recursive: true });
  return context;
}

/** Calls `action` while a daemon runs in a namespace whose one way out, for packages, is slirp4netns. */
async function withDaemon(
  folder: string,
  env: NodeJS.ProcessEnv,
  action: () => Promise<void>,
): Promise<void> {
  const network = await Namespace.create();
  const uplink = startChild([
    "slirp4netns",
    "--configure",
    "--disable-host-loopback",
    `${network.pid}`,
    "tap0",
  ]);
  try {
    const enter = network.enter(["unshare", "--mount"]);
    const daemon = await startDaemon(folder, env, { enter, flags: [`--dns=${RESOLVER}`] });
    await action().finally(() => daemon.stop("SIGTERM", 60_000));
  } finally {
    await Promise.all([uplink.kill(), network.close()]);
  }
}

/**
 * Leaves the image with the daemon that `unpackDocker` put in `folder`. It is made from a tarball, which is quick.
 * With UNIKILN_PACKAGE=source it compiles the checkout, as it does for users.
 */
export async function buildServiceImage(folder: string, dockerEnv: NodeJS.ProcessEnv): Promise<void> {
  const { UNIKILN_PACKAGE: chosen = "tarball", ...env } = { ...process.env, ...dockerEnv };
  const dockerfile = readFileSync(join(packageRoot, "Dockerfile"), "utf8");
  const [name = "", nodeMajor = ""] = /node:(\d+)-bookworm-slim/.exec(dockerfile) ?? [];
  const base = join(folder, "base");
  const variables = await makeBase(base, nodeMajor);
  if (chosen === "source") variables.push(...(await addToolchains(base)));
  const context = chosen === "source" ? packageRoot : await contextWithTarball(join(folder, "context"));

  await withDaemon(folder, env, async () => {
    const changes = variables.map((variable) => `--change=ENV ${variable}`);
    const script = 'tar -c -C "$0" . | docker import "$@"';
    await runChecked(["sh", "-c", script, base, ...changes, "-", name], { env });
    await runChecked([String(env.COMPOSE), "build"], {
      cwd: context,
      env: chosen === "source" ? env : { ...env, UNIKILN_PACKAGE: chosen },
    });
  });
}
