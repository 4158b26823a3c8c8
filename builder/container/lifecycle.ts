// What a container image says about running it: how to stop it, how to check its health, and where its data lives.

import { constants } from "node:os";
import { posix } from "node:path";
import { UnikilnError } from "../../core/errors.ts";
import type { HealthCheck, Manifest } from "../../core/image.ts";
import type { ContainerImage } from "./image.ts";

export type Lifecycle = Pick<Manifest, "stopSignal" | "healthCheck" | "volumes">;

/** The real-time signals as glibc numbers them, which is how Docker reads their names. */
const SIGRTMIN = 34;
const SIGRTMAX = 64;

/** Reads `15`, `TERM`, `sigterm` or `SIGRTMIN+3`. */
function signalNumber(text: string): number {
  const name = text.toUpperCase().replace(/^SIG/, "");
  const [, base, offset = "0"] = /^RT(MIN|MAX)([+-]\d+)?$/.exec(name) ?? [];
  const realTime = base && (base === "MIN" ? SIGRTMIN : SIGRTMAX) + Number(offset);
  const number = realTime || (constants.signals[`SIG${name}` as NodeJS.Signals] ?? Number(text));
  if (Number.isInteger(number) && number >= 1 && number <= SIGRTMAX) return number;
  throw new UnikilnError(
    "invalid_config",
    `The image's STOPSIGNAL is "${text}", which is no signal. Use a name such as SIGTERM, or a number from 1 to ${SIGRTMAX}.`,
  );
}

function healthCheckOf({ Healthcheck: check, Shell }: ContainerImage["settings"]): HealthCheck | undefined {
  const [form, ...words] = check?.Test ?? [];
  if (!check || words.length === 0 || (form !== "CMD" && form !== "CMD-SHELL")) return undefined;
  const seconds = (nanoseconds: number | null | undefined): number => (nanoseconds ?? 0) / 1e9;
  const shell = Shell?.length ? Shell : ["/bin/sh", "-c"];
  return {
    command: form === "CMD" ? words : [...shell, ...words],
    intervalSeconds: seconds(check.Interval) || 30,
    timeoutSeconds: seconds(check.Timeout) || 30,
    startPeriodSeconds: seconds(check.StartPeriod),
    startIntervalSeconds: seconds(check.StartInterval) || 5,
    retries: check.Retries || 3,
  };
}

export function lifecycleOf({ settings }: ContainerImage): Lifecycle {
  const healthCheck = healthCheckOf(settings);
  const volumes = new Set(Object.keys(settings.Volumes ?? {}).map((path) => posix.resolve("/", path)));
  return {
    ...(settings.StopSignal && { stopSignal: signalNumber(settings.StopSignal) }),
    ...(healthCheck && { healthCheck }),
    ...(volumes.size > 0 && { volumes: [...volumes].sort() }),
  };
}
