/** Debian's Docker daemon, unpacked and not installed. It must be started only in namespaces of the test's own. */
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../../api/test/jobs.ts";
import { type Child, runChecked, startChild } from "../../host/child.ts";
import { fromConda } from "./tools.ts";

/** Returns the variables with which `docker` and `$COMPOSE` reach the daemon that keeps its state in `cwd`. */
export async function unpackDocker(cwd: string): Promise<NodeJS.ProcessEnv> {
  await runChecked(["apt-get", "download", "docker.io", "containerd", "tini"], { cwd });
  for (const name of readdirSync(cwd).filter((each) => each.endsWith(".deb")))
    await runChecked(["dpkg", "-x", name, "."], { cwd });
  writeFileSync(join(cwd, "daemon.json"), JSON.stringify({ "deprecated-key-path": "key.json" }));
  return {
    PATH: `${cwd}/usr/bin:${cwd}/usr/sbin:${process.env.PATH}`,
    DOCKER_HOST: `unix://${cwd}/socket`,
    DOCKER_CONFIG: join(cwd, "client"),
    COMPOSE: await fromConda("docker-compose", "docker-compose"),
  };
}

const DAEMON = `mount -t tmpfs none /run; [ ! -d /etc/docker ] || mount -t tmpfs none /etc/docker
exec dockerd -H $DOCKER_HOST --config-file daemon.json --data-root $PWD/data --init-path $PWD/usr/bin/tini-static --log-level error "$@"`;

/** `enter` is the start of a command that enters the namespaces, if this process is not in them. */
export async function startDaemon(
  cwd: string,
  env: NodeJS.ProcessEnv,
  { enter = [], flags = [] }: { enter?: readonly string[]; flags?: string[] } = {},
): Promise<Child> {
  const command = [...enter, "sh", "-ec", DAEMON, "sh", ...flags];
  const daemon = startChild(command, { cwd, env, stdout: 2, stderr: 2 });
  await eventually(() => runChecked(["docker", "version"], { env })).catch(async (error) => {
    await daemon.kill();
    throw error;
  });
  return daemon;
}
