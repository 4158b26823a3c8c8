/** KVM or TCG. /dev/kvm can open and still not run a guest, so only a real boot is believed. */
import { accessSync, constants, readFileSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { UnikilnError } from "../core/errors.ts";
import { cacheHome, environment } from "../host/environment.ts";
import { setupCommand } from "../host/paths.ts";
import { launch } from "./guest/launch.ts";
import { qemuMicrovm } from "./hypervisors/qemu-microvm.ts";
import type { Accelerator, Machine } from "./machine.ts";
import { bootLinux, linux } from "./targets/linux.ts";

const AcceleratorChoice = z.object({
  accelerator: z.enum(["kvm", "tcg"]),
  /** Why, as a sentence. */
  reason: z.string(),
});
export type AcceleratorChoice = z.infer<typeof AcceleratorChoice>;

const Remembered = z.object({ bootId: z.string(), atMs: z.number(), choice: AcceleratorChoice });

/** Even emulation boots the baseline in under half of this, so a slower KVM is of no use. */
const TRIAL_TIMEOUT_MS = 5000;
/** A busy machine can fail a trial, so an answer does not stand for long. */
const REMEMBER_MS = 60 * 60 * 1000;

export interface AcceleratorOptions {
  signal?: AbortSignal;
  /** Makes a new trial, even if a recent one is remembered. */
  fresh?: boolean;
}

/** KVM where a trial boot shows that it works, else TCG. `UNIKILN_ACCELERATOR` overrides that. */
export async function chooseAccelerator({
  signal,
  fresh,
}: AcceleratorOptions = {}): Promise<AcceleratorChoice> {
  const known = chosenByUser() ?? ruledOut() ?? (fresh ? undefined : await recall());
  if (known) return known;
  const failure = await trialBoot("kvm", TRIAL_TIMEOUT_MS, signal);
  const choice: AcceleratorChoice = failure
    ? { accelerator: "tcg", reason: `KVM is present, but ${failure}.` }
    : { accelerator: "kvm", reason: "A trial boot under KVM worked." };
  await remember(choice);
  return choice;
}

/** Boots the Linux baseline with no program. Returns what went wrong, or `undefined` if nothing did. */
export async function trialBoot(
  accelerator: Accelerator,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<string | undefined> {
  const hypervisor = qemuMicrovm;
  const machine: Machine = { accelerator, cpus: 1, memoryMib: 128, networked: false };
  return launch(
    { target: linux, hypervisor, machine, boot: await bootLinux(machine, hypervisor), signal },
    async (guest) => {
      try {
        const ending = await guest.until(() => guest.console.ending, timeoutMs);
        return ending ? undefined : `a trial guest had not booted after ${timeoutMs / 1000} s`;
      } catch (error) {
        if (!(error instanceof UnikilnError) || error.code === "cancelled") throw error;
        return `a trial guest failed (${error.console?.trim().split("\n").at(-1) || "it printed nothing"})`;
      }
    },
  );
}

function chosenByUser(): AcceleratorChoice | undefined {
  const accelerator = environment.UNIKILN_ACCELERATOR;
  return accelerator && { accelerator, reason: "UNIKILN_ACCELERATOR says so." };
}

function ruledOut(): AcceleratorChoice | undefined {
  try {
    accessSync("/dev/kvm", constants.R_OK | constants.W_OK);
    return undefined;
  } catch (error) {
    const reason =
      (error as NodeJS.ErrnoException).code === "ENOENT"
        ? "This machine has no /dev/kvm."
        : `This user may not open /dev/kvm. Run \`${setupCommand}\` to join the kvm group, then log in again.`;
    return { accelerator: "tcg", reason };
  }
}

function memoryPath(): string {
  return join(cacheHome(), "accelerator.json");
}

function bootId(): string {
  return readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
}

async function recall(): Promise<AcceleratorChoice | undefined> {
  try {
    const past = Remembered.parse(JSON.parse(await readFile(memoryPath(), "utf8")));
    return past.bootId === bootId() && Math.abs(Date.now() - past.atMs) < REMEMBER_MS
      ? past.choice
      : undefined;
  } catch {
    return undefined;
  }
}

async function remember(choice: AcceleratorChoice): Promise<void> {
  try {
    await mkdir(dirname(memoryPath()), { recursive: true });
    await writeFile(memoryPath(), JSON.stringify({ bootId: bootId(), atMs: Date.now(), choice }));
  } catch {
    // With nowhere to keep the answer, the next run makes its own trial.
  }
}
