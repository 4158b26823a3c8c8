// A disk that GRUB boots under BIOS and UEFI. Set-up makes its start, the loader: an MBR, GRUB and an EFI system
// partition. The second partition is a tar archive of GRUB's script and the files that it loads.

import { z } from "zod";
import { viewOf } from "../../core/elf.ts";
import { type Content, joined, literal, padded } from "./content.ts";
import { tarOf } from "./tar.ts";

const SECTOR_BYTES = 512;
const SECOND_PARTITION = 462;
/** Not bootable, at an address that only LBA can give, and of the type for data with no filesystem. */
const PARTITION_HEAD = [0, 0xfe, 0xff, 0xff, 0xda, 0xfe, 0xff, 0xff];

/** One word of the kernel's command line. GRUB would put a backslash before each of the characters left out. */
export const BootParameter = z
  .string()
  .max(1000, "must be at most 1000 characters")
  .regex(/^[^'"\\\p{Cc}]+$/u, "must not be empty, or hold a quote, a backslash or a control character");

export interface GrubEntry {
  protocol: "multiboot2" | "linux";
  kernel: Content;
  module?: Content;
  /** If the module is a root filesystem that the kernel may read from the disk instead, the label that it has. */
  rootLabel?: string;
  parameters: string[];
}

function script({ protocol, module, rootLabel, parameters }: GrubEntry, moduleOffset: number): string {
  const paging = rootLabel ? [`unikiln.root=${moduleOffset}`, `unikiln.root_label=${rootLabel}`] : [];
  const words = [...paging, ...parameters].map((word) => `'${BootParameter.parse(word)}'`);
  const load = protocol === "linux" ? "initrd /module" : "module2 --nounzip /module";
  // A kernel that can read the disk may do without a module for which there is no room.
  const loadModule = rootLabel ? `${load}; true` : load;
  return [
    // UEFI copies its console to the serial port by itself.
    "if [ $grub_platform = pc ]; then if serial; then terminfo serial dumb; terminal_output serial; fi; fi",
    `if ${protocol} /kernel ${words.join(" ")}; then if ${module ? loadModule : "true"}; then boot; fi; fi`,
    "echo The image could not be loaded. Give the machine more memory.",
    "halt\n",
  ].join("\n");
}

export function grubDisk(loader: Uint8Array, entry: GrubEntry): Content {
  const { kernel, module } = entry;
  const files = {
    // It comes first, after its header, so that the script can say where it is.
    ...(module && { module }),
    "grub.cfg": literal(new TextEncoder().encode(script(entry, loader.length + SECTOR_BYTES))),
    kernel,
  };
  const partition = padded(tarOf(files), 1 << 20);
  const mbr = Uint8Array.from(loader.subarray(0, SECTOR_BYTES));
  mbr.set(PARTITION_HEAD, SECOND_PARTITION);
  viewOf(mbr).setUint32(SECOND_PARTITION + 8, loader.length / SECTOR_BYTES, true);
  viewOf(mbr).setUint32(SECOND_PARTITION + 12, partition.bytes / SECTOR_BYTES, true);
  return joined(literal(mbr), literal(loader.subarray(SECTOR_BYTES)), partition);
}
