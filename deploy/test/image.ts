/** Builds the Dockerfile with no container registry: its base is made of Debian's packages and this machine's Node. */
import { cpSync, mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { runChecked } from "../../host/child.ts";
import { packageRoot } from "../../host/paths.ts";
import { findTool } from "../../host/tools.ts";

const AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt";

async function makeBase(root: string): Promise<void> {
  const mirror = process.env.UNIKILN_DEBIAN_MIRROR;
  await runChecked([
    "unshare",
    "--mount",
    "mmdebstrap",
    "--variant=apt",
    "bookworm",
    root,
    ...(mirror ? [mirror] : []),
  ]);
  const npm = dirname(dirname(realpathSync(String(findTool("npm")))));
  cpSync(process.execPath, join(root, "usr/local/bin/node"));
  cpSync(npm, join(root, "usr/local/lib/node_modules/npm"), { recursive: true, verbatimSymlinks: true });
  symlinkSync("../lib/node_modules/npm/bin/npm-cli.js", join(root, "usr/local/bin/npm"));
  // So that npm trusts whichever mirror this machine does.
  cpSync(AUTHORITIES, join(root, "etc/authorities.pem"));
}

/** Returns the path of an archive for `docker load`. The kernel and the pages are those that set-up has built. */
export async function buildServiceImage(folder: string, name: string): Promise<string> {
  const [base, context, archive] = [join(folder, "base"), join(folder, "context"), join(folder, "image.tar")];
  const store = ["--root", join(folder, "store"), "--runroot", join(folder, "run")];
  const buildah = (...args: string[]) => runChecked(["unshare", "--mount", "buildah", ...store, ...args]);

  await makeBase(base);
  const container = (await buildah("from", "scratch")).trim();
  await buildah("add", container, base, "/");
  const path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
  await buildah("config", "--env", path, "--env", "NODE_EXTRA_CA_CERTS=/etc/authorities.pem", container);
  await buildah("commit", "--rm", "--format=docker", container, "docker.io/library/node:20-bookworm-slim");

  mkdirSync(context);
  await runChecked(["npm", "pack", "--ignore-scripts", "--pack-destination", context], { cwd: packageRoot });
  for (const part of ["Dockerfile", ".dockerignore", "deploy/bin"])
    cpSync(join(packageRoot, part), join(context, part), { recursive: true });
  const flags = ["--runtime=runc", "--format=docker", "--network=host", "--pull-never"];
  await buildah("build", ...flags, "--build-arg=PACKAGE=tarball", "--tag=service", context);
  await buildah("push", "service", `docker-archive:${archive}:${name}`);
  return archive;
}
