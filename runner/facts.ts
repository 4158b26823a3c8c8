/** The parts of a result that need no boot. */
import { readKernelFacts } from "../core/inspection.ts";
import type { Metric, RunEnvironment } from "../core/result.ts";
import { cpuModel } from "../host/cpus.ts";
import { kernelVersion } from "../host/kernel.ts";
import { packageVersion } from "../host/paths.ts";
import { readerOf } from "../host/read-at.ts";
import type { Rig } from "./boot.ts";
import { isNested } from "./hypervisors/offer.ts";
import type { Entrant } from "./lineup.ts";
import type { Suite } from "./suites/suite.ts";

export async function environmentOf(
  { hypervisor, machine, image }: Rig,
  suite: Suite,
  entrants: Entrant[],
): Promise<RunEnvironment> {
  const versions = {
    unikiln: packageVersion,
    kernel: hypervisor.ownKernel
      ? await kernelVersion(hypervisor.ownKernel)
      : (await readKernelFacts(readerOf(image.file))).kernelVersion,
    [hypervisor.name]: await hypervisor.version(),
  };
  for (const part of [...entrants.map(({ target }) => target), suite])
    Object.assign(versions, await part.versions?.());
  const { accelerator, cpus, memoryMib } = machine;
  return {
    accelerator,
    ...((await isNested(hypervisor, accelerator)) && { nested: true }),
    ...(machine.vhost && { vhost: true }),
    hypervisor: hypervisor.name,
    machine: hypervisor.machine,
    hostCpu: cpuModel(),
    cpus,
    memoryMib,
    versions,
  };
}

export async function imageSize(entrants: Entrant[]): Promise<Metric> {
  const samples: Metric["samples"] = {};
  for (const { name, target, rig } of entrants)
    samples[name] = [await target.sizeBytes({ ...rig, reportListeners: false })];
  return { name: "image_size", label: "image size", unit: "B", better: "lower", samples, comparisons: [] };
}
