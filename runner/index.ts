/** Image → guest → samples. Failures are `UnikilnError`s, with the guest's console where there is one. */
export { type AcceleratorChoice, chooseAccelerator } from "./accelerator.ts";
export { type BenchmarkOptions, benchmark } from "./benchmark.ts";
export { type GuestOptions, withGuest } from "./boot.ts";
export { type LoadPlace, onThisMachine, withSandboxOf } from "./command/places.ts";
export { describeDump } from "./crash/describe.ts";
export { PartialRunError } from "./driver/perform.ts";
export type { Forward } from "./forward.ts";
export { compatibilityOf } from "./guest/compatibility.ts";
export type { Guest } from "./guest/guest.ts";
export type { Report } from "./guest/records.ts";
export { awaitAnswer } from "./http/probe.ts";
export { offeredHypervisors } from "./hypervisors/offer.ts";
export { isImage } from "./image.ts";
export type { Accelerator } from "./machine.ts";
export { type RunImageOptions, type RunOutcome, runImage } from "./run-image.ts";
export { setupCommandsOf } from "./targets/index.ts";
export type { VolumeMount } from "./volumes/attach.ts";
