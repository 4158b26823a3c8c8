/** The parts of a result that need no boot. */
import type { TargetName } from "../core/config.ts";
import type { Metric, RunEnvironment } from "../core/result.ts";
import { cpuModel } from "../host/cpus.ts";
import { packageVersion } from "../host/paths.ts";
import type { Rig } from "./boot.ts";
import type { Suite } from "./suites/suite.ts";
import { TARGETS } from "./targets/index.ts";

export async function environmentOf(
  { hypervisor, machine }: Rig,
  suite: Suite,
  targets: TargetName[],
): Promise<RunEnvironment> {
  const versions = { unikiln: packageVersion, [hypervisor.name]: await hypervisor.version() };
  for (const part of [...targets.map((target) => TARGETS[target]), suite])
    Object.assign(versions, await part.versions?.());
  const { accelerator, cpus, memoryMib } = machine;
  return {
    accelerator,
    hypervisor: hypervisor.name,
    machine: hypervisor.machine,
    hostCpu: cpuModel(),
    cpus,
    memoryMib,
    versions,
  };
}

export async function imageSize({ image, hypervisor, machine }: Rig, targets: TargetName[]): Promise<Metric> {
  const samples: Metric["samples"] = {};
  for (const target of targets) {
    samples[target] = [
      await TARGETS[target].sizeBytes({ image, hypervisor, machine, reportListeners: false }),
    ];
  }
  return { name: "image_size", label: "image size", unit: "B", better: "lower", samples, comparisons: [] };
}
