import { encodeManifest } from "../../core/image.ts";
import { MIB } from "../machine.ts";
import type { Target } from "./target.ts";
import { virtualMachine } from "./virtual-machine.ts";

/** The image itself. It has its root filesystem in memory, and leaves the machine's disk unused. */
export const unikernel: Target = {
  ...virtualMachine,
  offers: [...virtualMachine.offers, "routing", "compatibility", "trace", "profile", "volumes"],
  countAtHold: (guest) => guest.whilePaused(() => guest.instructions()),
  boot: async ({ manifest }) => ({ module: manifest && encodeManifest(manifest), parameters: [] }),
  hasPowerButton: (image) => image.manifest.variant !== "minimal",
  leastMemoryMib: (image) => Math.ceil(image.loadedEnd / MIB + 0.5),
  tooLittleMib: async (image) => Math.floor(image.loadedEnd / MIB),
  sizeBytes: async ({ image }) => image.bytes,
  versions: async () => ({}),
};
