/** A whole PC, as older clouds offer. Either target boots from a disk by GRUB, and then uses Xen's own devices. */
import type { FileHandle } from "node:fs/promises";
import { UnikilnError } from "../../core/errors.ts";
import { decodeManifest } from "../../core/image.ts";
import { type Content, range } from "../../formats/disk/content.ts";
import { BootParameter, type GrubEntry, grubDisk } from "../../formats/disk/grub.ts";
import { multibootOf } from "../../formats/disk/multiboot.ts";
import { readBootLoader } from "../../host/boot-loader.ts";
import { readerOf } from "../../host/read-at.ts";
import { shareBytes } from "../../host/sandbox.ts";
import type { Hypervisor, Launch } from "./hypervisor.ts";
import { attach, xen } from "./xen.ts";

async function whole(file: FileHandle): Promise<Content> {
  return range(readerOf(file), 0, (await file.stat()).size);
}

/** Splits part of a command line. Its quotes go, since GRUB puts its own around a word that holds a space. */
function grubWords(text: string): string[] {
  const words = (text.match(/(?:"[^"]*"|\S)+/g) ?? []).map((word) => word.replaceAll('"', ""));
  const refused = words.find((word) => !BootParameter.safeParse(word).success);
  if (refused === undefined) return words;
  const cause = `GRUB cannot pass on ${refused}, since it would escape a quote or a backslash`;
  throw new UnikilnError("invalid_config", `${cause}. Leave those out, or use xen-pvh.`);
}

async function entryOf({ kernel, isImage, module, parameters: settings }: Launch): Promise<GrubEntry> {
  if (!kernel) throw new UnikilnError("internal", "Xen boots only a kernel that it is given.");
  const parameters = settings.flatMap(grubWords);
  if (!isImage)
    return {
      protocol: "linux",
      kernel: await whole(kernel),
      module: module && (await whole(module)),
      parameters,
    };
  const manifest = module && decodeManifest(await readerOf(module)(0, (await module.stat()).size));
  return { ...(await multibootOf(readerOf(kernel), manifest)), parameters };
}

export const xenHvm: Hypervisor = xen("hvm", async (launch, own) => {
  // It is kept in memory, since the manifest may hold secrets.
  const disk = own(await shareBytes(grubDisk(await readBootLoader(), await entryOf(launch)).chunks()));
  return {
    disk: [`vdev=xvda,${await attach({ file: disk, isWritable: true }, own)}`],
    hdtype: "ahci",
    boot: "c",
    vga: "none",
    vnc: 0,
  };
});
