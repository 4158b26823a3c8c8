/** Image → guest → samples. Failures are `UnikilnError`s, with the guest's console where there is one. */
import type { Writable } from "node:stream";
import type { Environment, RunSettings, TargetName } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import type { Progress, Result } from "../core/result.ts";

export type Accelerator = "kvm" | "tcg";
export type HypervisorName = "qemu-microvm" | "qemu-q35";

export interface BenchmarkOptions {
  /** Path of the image. */
  image: string;
  settings: RunSettings;
  /** Added to the image's environment at boot. These are secrets: no log or result holds their values. */
  env?: Environment;
  hypervisor?: HypervisorName;
  /** On abort, every process is ended and the call rejects with the code `cancelled`. */
  signal?: AbortSignal;
  /** One line at a time, with no newline. */
  onLog?: (line: string) => void;
  onProgress?: (progress: Progress) => void;
}

export async function benchmark(_options: BenchmarkOptions): Promise<Result> {
  throw new UnikilnError("unavailable", "Benchmarks are not available yet.");
}

export interface RunImageOptions {
  image: string;
  /** By default, `unikernel`. */
  target?: TargetName;
  hypervisor?: HypervisorName;
  memoryMib?: number;
  env?: Environment;
  /** Ports on the host's loopback that lead to the guest. */
  forwards?: { host: number; guest: number }[];
  /** How long the program may run. By default, for ever. */
  timeoutSeconds?: number;
  signal?: AbortSignal;
  /** The program's outputs, byte for byte. They are not ended. */
  stdout?: Writable;
  stderr?: Writable;
  /** Lines from the kernel. */
  onLog?: (line: string) => void;
}

export interface RunOutcome {
  /** As a shell gives it: the exit code, or 128 + N for signal N. */
  status: number;
  reports: { event: string }[];
  /** The end of everything that the guest printed. */
  console: string;
}

/** Runs an image to its end, whatever the program's status. */
export async function runImage(_options: RunImageOptions): Promise<RunOutcome> {
  throw new UnikilnError("unavailable", "Running is not available yet.");
}

export interface AcceleratorChoice {
  accelerator: Accelerator;
  /** Why, as a sentence. */
  reason: string;
}

/** KVM where a trial boot shows that it works, else TCG. */
export async function chooseAccelerator(_options: { signal?: AbortSignal } = {}): Promise<AcceleratorChoice> {
  throw new UnikilnError("unavailable", "Running is not available yet.");
}
