// The start of every exported disk: an MBR, GRUB for BIOS behind it, and an EFI system partition with GRUB for UEFI.
// formats/disk/grub.ts adds the second partition, where both find their script.

import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { withScratch } from "../lib/download.mjs";
import { run, say } from "../lib/system.mjs";
import { linuxDir } from "./linux.mjs";
import { installPackages } from "./packages.mjs";

/** The same file as `bootLoaderPath` in host/paths.ts. */
const LOADER = join(dirname(linuxDir), "boot", "loader");
const SECTOR_BYTES = 512;
const [EFI_START, EFI_SECTORS] = [2048, 2048];
const MODULES =
  "part_msdos tar normal test true echo halt serial terminfo terminal boot multiboot2 linux".split(" ");

/** @param {string} platform @param {string} path @param {string[]} modules */
function makeGrub(platform, path, modules) {
  run(["grub-mkimage", "-O", platform, "-o", path, "-p", "(,msdos2)/", ...MODULES, ...modules]);
}

/** @param {string} scratch @returns {Buffer} */
function efiPartition(scratch) {
  const [program, partition] = [join(scratch, "BOOTX64.EFI"), join(scratch, "efi")];
  makeGrub("x86_64-efi", program, ["efi_gop"]);
  run(["mformat", "-i", partition, "-C", "-T", `${EFI_SECTORS}`, "-h", "2", "-s", "32", "::"]);
  run(["mmd", "-i", partition, "::EFI", "::EFI/BOOT"]);
  run(["mcopy", "-i", partition, program, "::EFI/BOOT"]);
  return readFileSync(partition);
}

export function ensureBootLoader() {
  if (existsSync(LOADER)) return;
  // These packages hold only files. None of them touches this machine's own boot loader.
  installPackages({
    "grub-common": ["grub-mkimage"],
    "grub-pc-bin": ["/usr/lib/grub/i386-pc/boot.img"],
    "grub-efi-amd64-bin": ["/usr/lib/grub/x86_64-efi/kernel.img"],
    mtools: ["mformat"],
  });
  say("Making the boot loader for exported disks.");
  mkdirSync(dirname(LOADER), { recursive: true });
  withScratch(dirname(LOADER), (scratch) => {
    makeGrub("i386-pc", join(scratch, "core"), ["biosdisk"]);
    const disk = Buffer.alloc((EFI_START + EFI_SECTORS) * SECTOR_BYTES);
    // As they come, the boot sector looks for the core in the next sector.
    readFileSync("/usr/lib/grub/i386-pc/boot.img").copy(disk);
    readFileSync(join(scratch, "core")).copy(disk, SECTOR_BYTES);
    efiPartition(scratch).copy(disk, EFI_START * SECTOR_BYTES);
    disk.fill(0, 440, 510).write("UKLN", 440);
    disk.set([0x80, 0xfe, 0xff, 0xff, 0xef, 0xfe, 0xff, 0xff], 446);
    disk.writeUInt32LE(EFI_START, 454);
    disk.writeUInt32LE(EFI_SECTORS, 458);
    writeFileSync(join(scratch, "loader"), disk);
    renameSync(join(scratch, "loader"), LOADER);
  });
}
