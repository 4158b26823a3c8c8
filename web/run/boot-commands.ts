/** The commands that boot a downloaded image on the reader's machine. */
import { join } from "shlex";

/** Needs no privilege, whichever port the program itself listens on. */
export const HOST_PORT = 8080;

const DEFAULT_MEMORY_MIB = 512;

export interface Boot {
  file: string;
  port: number | undefined;
  memoryMib: number | undefined;
  /** Where a volume is to be mounted. */
  volume: string | undefined;
}

const stemOf = (file: string): string => file.replace(/\.img$/, "");

/** The volume is named after the image, so that no two programs share one. */
export function unikilnCommand({ file, port, volume }: Boot): string {
  const mount = volume ? ["-v", `${stemOf(file)}-data:${volume}`] : [];
  return join(["unikiln", "run", file, ...(port ? ["-p", `${HOST_PORT}:${port}`] : []), ...mount]);
}

/** With no volume, since a snapshot whose volume has changed cannot be run again. */
export function snapshotCommands(boot: Boot): string {
  const file = `${stemOf(boot.file)}.snapshot`;
  const save = join(["unikiln", "snapshot", boot.file, "-o", file]);
  return `${save}\n${unikilnCommand({ ...boot, file, volume: undefined })}`;
}

export function qemuCommand({ file, port, memoryMib = DEFAULT_MEMORY_MIB }: Boot): string {
  const machine = `qemu-system-x86_64 -M microvm -cpu max -m ${memoryMib} -nographic -no-reboot`;
  const network = [
    `-netdev user,id=net,hostfwd=tcp:127.0.0.1:${HOST_PORT}-:${port}`,
    "-device virtio-net-device,netdev=net",
  ].join(" ");
  return [machine, ...(port ? [network] : []), join(["-kernel", file])].join(" \\\n  ");
}
