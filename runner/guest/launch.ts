/** Starts a hypervisor, confined, in a namespace of its own, and ends all that it started. */
import { createReadStream } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { UnikilnError } from "../../core/errors.ts";
import { type Command, drain, firstOutput, startChild } from "../../host/child.ts";
import { pinned } from "../../host/cpus.ts";
import { Dialer } from "../../host/dialer.ts";
import { Namespace } from "../../host/namespace.ts";
import { linuxInitPath } from "../../host/paths.ts";
import { confine, SANDBOX_ENV, shareBytes, shareCopy, shareFile, sharePart } from "../../host/sandbox.ts";
import { requireBuilt } from "../../host/tools.ts";
import { dhcpService } from "../companions/dhcp.ts";
import { nameService } from "../companions/names.ts";
import { type Closable, type Service, startService } from "../companions/service.ts";
import { addFarTap } from "../firewall/ends.ts";
import type { Hypervisor, Own, Plan } from "../hypervisors/hypervisor.ts";
import { type Machine, NETWORK, sharedParameters } from "../machine.ts";
import type { Boot, TargetKind } from "../targets/target.ts";
import { VHOST_DEVICE } from "../vhost.ts";
import { GuestConsole, type Outputs } from "./console.ts";
import { throwIfCancelled } from "./failures.ts";
import { Guest } from "./guest.ts";
import { hostedCommand, hostedNetwork } from "./hosted.ts";
import { Secrets } from "./secrets.ts";

export interface LaunchOptions extends Outputs {
  hypervisor: Hypervisor;
  machine: Machine;
  kind?: TargetKind;
  boot: Boot;
  /** The disk, and the kernel unless `boot` names one. */
  image?: FileHandle;
  /** The host's processors to keep the hypervisor on. */
  cpus?: number[];
  /** By host name, and the processors for them. */
  companions?: Record<string, Service>;
  serviceCpus?: number[];
  secrets?: Secrets;
  signal?: AbortSignal;
}

const SANDBOX_TIMEOUT_MS = 30_000;
const TAP = { name: NETWORK.tap, address: `${NETWORK.host}/${NETWORK.prefixBits}` };

/** Holds the hypervisor back until its sandbox is ready, so that making the sandbox is not timed. */
const GATE = ["/bin/sh", "-c", 'echo && read -r _ && exec "$@" </dev/null', "sh"];

export async function launch<T>(options: LaunchOptions, work: (guest: Guest) => Promise<T>): Promise<T> {
  const opened: Closable[] = [];
  const own = <R extends Closable>(resource: R): R => {
    opened.unshift(resource);
    return resource;
  };
  try {
    return await work(await start(options, own));
  } finally {
    for (const resource of opened) await resource.close();
  }
}

/** A guest's child process. */
interface Process extends Plan {
  /** The command behind its gate, and in its sandbox. */
  wrapped: Command;
}

async function planHypervisor(
  { hypervisor, machine, boot, image, kind }: LaunchOptions,
  namespace: Namespace,
  own: Own,
): Promise<Process> {
  const kernel = boot.kernel ? own(await shareFile(boot.kernel)) : image;
  if (!kernel) throw new UnikilnError("internal", "A guest needs a kernel or an image.");
  const module = boot.initrd
    ? own(await shareFile(boot.initrd))
    : boot.module && own(await shareBytes(boot.module));
  const disk = boot.ownDisk ? own(await shareCopy(createReadStream(boot.ownDisk.path))) : (image ?? kernel);
  const parameters = [
    ...(kind === "foreign" ? [] : sharedParameters(machine)),
    ...boot.parameters,
    ...(hypervisor.terminal ? [`unikiln.records=${hypervisor.terminal}`] : []),
  ];
  const ownDisk = { bootsDisk: boot.ownDisk && !boot.kernel, ownDisk: boot.ownDisk?.format };
  const files = { kernel, isImage: kernel === image, disk, module };
  const plan = await hypervisor.plan({ machine, parameters, namespace, ...files, ...ownDisk }, own);
  const gated = [...GATE, ...plan.command];
  if (hypervisor.bus === "xen") return { ...plan, wrapped: gated };
  const devices = [
    ...(machine.networked ? ["/dev/net/tun"] : []),
    ...(machine.accelerator === "kvm" ? ["/dev/kvm"] : []),
    ...(machine.vhost ? [VHOST_DEVICE] : []),
  ];
  const keep = plan.program ?? plan.command[0] ?? "";
  return { ...plan, wrapped: namespace.enter(confine(gated, { devices, keep })) };
}

async function planHosted(
  { machine: { disk }, boot, image }: LaunchOptions,
  namespace: Namespace,
  own: Own,
): Promise<Process> {
  if (!image || !disk || !boot.module) throw new UnikilnError("internal", "A hosted program needs an image.");
  const files = [
    own(await shareFile(requireBuilt(linuxInitPath, "The Linux baseline's init"))),
    own(await sharePart(image, disk)),
    own(await shareBytes(boot.module)),
  ];
  const command = hostedCommand(GATE, boot.parameters);
  const place = boot.network ? await hostedNetwork(namespace, boot.network, own) : namespace;
  return {
    command,
    files,
    wrapped: place.enter(confine(command, { devices: [], keep: "", ordinary: true })),
  };
}

async function startServices(options: LaunchOptions, namespace: Namespace, own: Own): Promise<void> {
  const { companions = {}, kind, machine, serviceCpus: cpus, signal } = options;
  const services = Object.values(companions);
  if (services.length > 0) services.push(await nameService(namespace, Object.keys(companions)));
  if (kind === "foreign" && machine.networked) services.push(await dhcpService(namespace));
  for (const service of services) own(await startService(service, namespace, { cpus, signal }));
}

async function start(options: LaunchOptions, own: Own): Promise<Guest> {
  const { machine, kind, signal } = options;
  throwIfCancelled(signal);
  const namespace = own(await Namespace.create(machine.networked && kind !== "hosted" ? TAP : undefined));
  if (machine.routed) await addFarTap(namespace);
  const { command, wrapped, files, hasMonitor } = await (kind === "hosted" ? planHosted : planHypervisor)(
    options,
    namespace,
    own,
  );
  const dialer = machine.networked ? own(await Dialer.start(namespace)) : undefined;
  await startServices(options, namespace, own);

  const child = startChild(pinned(wrapped, options.cpus), {
    env: SANDBOX_ENV,
    stdin: "pipe",
    extra: ["pipe", ...files.map(({ fd }) => fd), ...(hasMonitor ? (["pipe"] as const) : [])],
    signal,
  });
  own({ close: () => child.kill() });

  const errors = drain(child.stderr, 4096);
  if (!(await firstOutput(child, SANDBOX_TIMEOUT_MS))) {
    throwIfCancelled(signal);
    const remedy = "Run `unikiln doctor`.";
    throw new UnikilnError(
      "missing_tool",
      `The guest's sandbox cannot be made (${(await errors).trim()}). ${remedy}`,
    );
  }
  const console = new GuestConsole(options, options.secrets ?? new Secrets());
  return own(new Guest({ child, command, hasMonitor, console, namespace, dialer, machine, kind, signal }));
}
