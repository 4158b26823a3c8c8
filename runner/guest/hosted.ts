/**
 * Starts an image's program on this machine's own kernel, under the baseline's init. It is confined like a
 * hypervisor, and then shut into a copy of the image's files in memory, with processes of its own.
 */
import { UnikilnError } from "../../core/errors.ts";
import { decodeManifest } from "../../core/image.ts";
import { Cgroup } from "../../host/cgroup.ts";
import { type Command, runChecked } from "../../host/child.ts";
import { Namespace } from "../../host/namespace.ts";
import { linuxInitPath } from "../../host/paths.ts";
import { confine, descriptorPath, shareBytes, shareFile, sharePart } from "../../host/sandbox.ts";
import { requireBuilt, requireTool } from "../../host/tools.ts";
import { configure } from "../firewall/ends.ts";
import { FD, type Own } from "../hypervisors/hypervisor.ts";
import { MIB, NETWORK } from "../machine.ts";
import { GATE, type Process, type Site } from "./launch.ts";

/** A container is reached through a veth pair, and has a cgroup and a seccomp filter. A native program has none of those. */
export type HostedKind = "native" | "container";

// Arguments: fsck.erofs, unshare, then what runs init. The capabilities kept are those of the new user namespace.
const UNPACK = `
"$1" --extract=/dev/shm/root --preserve-perms ${descriptorPath(FD.disk)} >&2
unshare=$2; shift 2; ulimit -n "$(ulimit -Hn)"
exec "$unshare" --user --map-current-user --keep-caps --mount --uts --pid --fork --wd=/dev/shm/root "$@"`;

/** As in the baseline's init. */
const LIMITS = "cd /proc/sys/net; echo 0 >ipv4/ip_unprivileged_port_start; echo 65535 >core/somaxconn; :";

/** The kernel's descriptor holds init, and the module's the manifest. */
function hostedCommand(parameters: string[]): Command {
  const init = [descriptorPath(FD.kernel), "--hosted", parameters.join(" ")];
  return [
    "/bin/sh",
    "-ec",
    UNPACK,
    "sh",
    requireTool("fsck.erofs"),
    requireTool("unshare"),
    ...GATE,
    ...init,
  ];
}

/** The namespace for the program: `outer` itself, or a new one that a veth pair joins to it. */
async function hostedNetwork(outer: Namespace, kind: HostedKind, own: Own): Promise<Namespace> {
  const { guest, host, prefixBits } = NETWORK;
  const inner = kind === "container" ? own(await Namespace.create(undefined, outer)) : outer;
  if (kind === "container") {
    const link = `link add veth0 type veth peer name eth0 netns ${inner.pid}`;
    await configure(outer, [link, `address add ${host}/${prefixBits} dev veth0`, "link set veth0 up"]);
    await configure(inner, [`address add ${guest}/${prefixBits} dev eth0`, "link set eth0 up"]);
  } else {
    await configure(
      outer,
      [guest, host].map((address) => `address add ${address}/32 dev lo`),
    );
  }
  await runChecked(inner.enter(["/bin/sh", "-c", LIMITS]));
  return inner;
}

export async function launchHosted(
  { machine: { disk, memoryMib }, boot, image }: Site,
  kind: HostedKind,
  own: Own,
): Promise<Process> {
  if (!image || !disk || !boot.module) throw new UnikilnError("internal", "A hosted program needs an image.");
  const namespace = own(await Namespace.create());
  const files = {
    [FD.kernel]: own(await shareFile(requireBuilt(linuxInitPath, "The Linux baseline's init"))),
    [FD.disk]: own(await sharePart(image, disk)),
    [FD.module]: own(await shareBytes(boot.module)),
  };
  const command = hostedCommand([...boot.parameters, ...(kind === "container" ? ["unikiln.seccomp=1"] : [])]);
  const place = await hostedNetwork(namespace, kind, own);
  const wrapped = place.enter(confine(command, { devices: [], keep: "", ordinary: true }));
  if (kind === "native") return { command, files, wrapped, namespace };
  // The copy of the image's files is charged to the group, and unlike a container's files it cannot be evicted.
  const copyBytes = decodeManifest(boot.module).unpackedBytes ?? disk.bytes;
  const group = own(await Cgroup.create(memoryMib * MIB + copyBytes));
  return { command, files, wrapped: group.enter(wrapped), namespace };
}
