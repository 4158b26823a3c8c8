import { encodeManifest, isPaged } from "../../core/image.ts";
import { MIB } from "../machine.ts";
import { residentEnd, withoutRoot } from "./paged-root.ts";
import type { Target } from "./target.ts";
import { virtualMachine } from "./virtual-machine.ts";

/** The image itself. Where it can, it reads its root filesystem from the machine's disk, as Linux does. */
export const unikernel: Target = {
  ...virtualMachine,
  offers: [...virtualMachine.offers, "routing", "compatibility", "trace", "profile", "volumes"],
  countAtHold: (guest) => guest.whilePaused(() => guest.instructions()),
  async boot({ image, hypervisor, manifest }) {
    const module = manifest && encodeManifest(manifest);
    if (!isPaged(image) || hypervisor.bus === "xen") return { module, parameters: [] };
    return { head: await withoutRoot(image), module, parameters: ["unikiln.root=0"] };
  },
  hasPowerButton: (image) => image.manifest.variant !== "minimal",
  leastMemoryMib: (image) => Math.ceil(residentEnd(image) / MIB + 0.5),
  tooLittleMib: async (image) => Math.floor(residentEnd(image) / MIB),
  sizeBytes: async ({ image }) => image.bytes,
  versions: async () => ({}),
};
