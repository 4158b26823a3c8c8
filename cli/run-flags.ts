/** The flags of `unikiln run`. Their values are plain JSON, since a named guest keeps them for its next start. */
import { isIP } from "node:net";
import { type Command, InvalidArgumentError, Option } from "commander";
import { TargetName } from "../core/config.ts";
import { BUILD_SETTINGS } from "../core/settings/index.ts";
import type { Forward, VolumeMount } from "../runner/index.ts";
import type { HostPort } from "../runner/run/network.ts";
import type { RestartPolicy } from "../runner/run/restart.ts";
import { DEFAULT_GRACE_SECONDS } from "../runner/run/stopper.ts";
import { addEnvOptions, type EnvFlags } from "./run-env.ts";
import { addMachineOptions, type MachineOptions, parseGrace } from "./run-options.ts";
import { flagParser } from "./setting-flags.ts";
import { collectMount } from "./volume.ts";

export interface RunFlags extends MachineOptions, EnvFlags {
  target: TargetName;
  config?: string;
  cpus?: number;
  asBuilt?: true;
  trace?: true;
  core?: string;
  gdb?: number;
  interactive?: true;
  tty?: true;
  volume?: VolumeMount[];
  defaultVolumes: boolean;
  publish?: Forward[];
  egress?: true;
  hostPort?: HostPort[];
  detach?: true;
  name?: string;
  rm?: true;
  restart?: RestartPolicy;
  watch?: true;
  stopTimeout: number;
  sleepAfter?: number;
}

function isPort(port: number): boolean {
  return port >= 1 && port <= 65535;
}

export function collectForward(text: string, previous: Forward[] = []): Forward[] {
  const [, v6, v4, host, guest, protocol = "tcp"] =
    /^(?:(?:\[(.+)\]|([^:]+)):)?(\d+):(\d+)(?:\/(tcp|udp))?$/i.exec(text) ?? [];
  const [ports, address] = [{ host: Number(host), guest: Number(guest) }, v6 ?? v4];
  if (!Object.values(ports).every(isPort))
    throw new InvalidArgumentError("Write it as [ADDRESS:]HOST:GUEST[/udp], with two ports from 1 to 65535.");
  if (address !== undefined && !isIP(address))
    throw new InvalidArgumentError("Its address must be one such as 0.0.0.0, 192.168.1.5 or [::1].");
  return [...previous, { address, ...ports, protocol: /udp/i.test(protocol) ? "udp" : "tcp" }];
}

export function collectHostPort(text: string, previous: HostPort[] = []): HostPort[] {
  const [, port, protocol = "tcp"] = /^(\d+)(?:\/(tcp|udp))?$/i.exec(text) ?? [];
  if (!isPort(Number(port))) throw new InvalidArgumentError("Write it as PORT or PORT/udp, from 1 to 65535.");
  return [...previous, { port: Number(port), protocol: /udp/i.test(protocol) ? "udp" : "tcp" }];
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && isPort(Number(text))) return Number(text);
  throw new InvalidArgumentError(
    "It must be a port from 1 to 65535. With no port, put --gdb after the image.",
  );
}

function parseIdleTime(text: string): number {
  if (/^\d+(\.\d+)?$/.test(text) && Number(text) >= 0.1 && Number(text) <= 86_400) return Number(text);
  throw new InvalidArgumentError("It must be a number of seconds from 0.1 to 86400, with no unit.");
}

function parseRestart(text: string): RestartPolicy {
  if (text === "no" || text === "always" || text === "unless-stopped") return { when: text };
  const match = /^on-failure(?::(\d+))?$/.exec(text);
  if (!match)
    throw new InvalidArgumentError("It must be no, on-failure, on-failure:N, always or unless-stopped.");
  // As in Docker, 0 is no limit.
  return { when: "on-failure", most: Number(match[1]) || undefined };
}

export function addRunFlags(command: Command): Command {
  command.optionsGroup("The program:");
  addEnvOptions(command)
    .option("-i, --interactive", "with -d, keep its standard input open")
    .option("-t, --tty", "give it a terminal")
    .option(
      "-v, --volume <volume:path[:ro]>",
      "mount a volume, by its name or its file; a name is created on first use (repeatable)",
      collectMount,
    )
    .option("--no-default-volumes", "keep what is written under a Dockerfile's VOLUME only in memory")
    .option("--config <file>", "a unikiln.yaml, for its companions and for a folder's build")
    .option("--trace", "print each system call to standard error, as strace would")
    .addOption(
      new Option("--core <file>", "if it crashes, keep a core dump that gdb opens").conflicts("asBuilt"),
    )
    .addOption(
      new Option("--gdb [port]", "stop it at its start, and wait for gdb on this port of loopback")
        .preset("1234")
        .argParser(parsePort)
        .conflicts("asBuilt"),
    );

  command
    .optionsGroup("Its network:")
    .option(
      "-p, --publish <[address:]host:guest[/udp]>",
      "forward a port to the guest; the address is 127.0.0.1 unless given (repeatable)",
      collectForward,
    )
    .option("--egress", "let it connect to other machines, and look their names up")
    .option(
      "--host-port <port[/udp]>",
      "let it reach this port of the host's loopback, at host.docker.internal (repeatable)",
      collectHostPort,
    );

  command
    .optionsGroup("Its life:")
    .option("-d, --detach", "run it in the background, and print its name")
    .option("--name <name>", "name it, for ps, logs, stop, exec and cp")
    .addOption(new Option("--rm", "remove its name and log when it ends").conflicts("restart"))
    .option("--restart <policy>", "no, on-failure[:N], always or unless-stopped", parseRestart)
    .addOption(
      new Option("--watch", "build and start it again on each change").conflicts(["detach", "restart"]),
    )
    .addOption(
      new Option(
        "--sleep-after <seconds>",
        "save and end it when it has had no client for so long; the next wakes it",
      )
        .argParser(parseIdleTime)
        .conflicts("gdb"),
    )
    .option(
      "--stop-timeout <seconds>",
      "how long it has to end after its stop signal",
      parseGrace,
      DEFAULT_GRACE_SECONDS,
    );

  command
    .optionsGroup("Its machine:")
    .addOption(
      new Option("--target <name>", "what runs the program").choices(TargetName.options).default("unikernel"),
    )
    .option("--cpus <n>", "the number of vCPUs (default: the image's)", flagParser(BUILD_SETTINGS.cpus))
    .addOption(
      new Option(
        "--as-built",
        "boot it as a benchmark would: with no agent, and so no input, exec or cp",
      ).conflicts(["tty", "interactive"]),
    );
  return addMachineOptions(command, "how long the program may run (default: no limit)");
}
