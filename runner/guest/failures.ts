/** Why a guest failed, as a sentence with the cause and the remedy, and with its console. */
import { quoteLastWords } from "../../core/compatibility.ts";
import { type ErrorCode, UnikilnError } from "../../core/errors.ts";
import type { Exit } from "../../host/child.ts";
import { describeCrash, describeStack, signalName } from "../crash/describe.ts";
import type { Machine } from "../machine.ts";
import { describeCauses } from "./compatibility.ts";
import type { Ending, GuestConsole } from "./console.ts";
import type { Report } from "./records.ts";

interface Subject {
  console: GuestConsole;
  machine: Machine;
}

const SEE_CONSOLE = "Its console output may say why.";
export const KVM_REMEDY =
  "To emulate the guest instead, choose the hypervisor qemu-tcg, or set UNIKILN_ACCELERATOR=tcg for the runner.";

/** By QEMU's name for the state. */
const PAUSES: Record<string, string> = {
  "internal-error": `KVM could not run the guest, and QEMU stopped it with an internal error. That is common where the machine is itself virtual. ${KVM_REMEDY}`,
  "io-error":
    "QEMU paused the guest, because its disk could not be read or written. Free some space in the runner's temporary folder.",
  suspended: "The guest suspended itself, and nothing would wake it. Turn off suspending in its image.",
};

export function throwIfCancelled(signal: AbortSignal | undefined): void {
  if (signal?.aborted)
    throw new UnikilnError("cancelled", "The run was cancelled.", { cause: signal.reason });
}

/** Whether the guest or its program is to blame, and not the runner or a cancellation. */
export function isGuestFailure(error: unknown): error is UnikilnError {
  return error instanceof UnikilnError && error.console !== undefined;
}

export function reportsOf<E extends Report["event"]>(
  reports: Report[],
  event: E,
): Extract<Report, { event: E }>[] {
  return reports.filter((report): report is Extract<Report, { event: E }> => report.event === event);
}

export function guestFailure({ console }: Subject, code: ErrorCode, message: string): UnikilnError {
  const causes = code === "out_of_memory" || code === "guest_crashed" ? [] : describeCauses(console);
  return new UnikilnError(code, console.redact([message, ...causes].join(" ")), { console: console.text() });
}

function outOfMemory(guest: Subject, who: string): UnikilnError {
  const message = `${who} ran out of memory in a guest of ${guest.machine.memoryMib} MiB. Give it more memory.`;
  return guestFailure(guest, "out_of_memory", message);
}

/** `fate` goes on from "The program". It follows what the program itself last said, which is often the cause. */
function afterLastWords({ console }: Subject, fate: string): string {
  const words = console.lastWords()?.text;
  return words ? `${quoteLastWords(words)}It ${fate}` : `The program ${fate}`;
}

/** Only the minimal kernel and those of old images report a fault with no dump. Linux reports neither. */
function howKilled({ console }: Subject, signal: number): string {
  const { crash, reports } = console;
  // With GOTRACEBACK=crash, Go aborts from a signal handler of its own.
  const site = console.lastWords()?.site;
  if (site) return `killed by ${signalName(signal)}, in ${site}.`;
  if (crash?.signal === signal) return `${describeCrash(crash)}.`;
  const fault = reportsOf(reports, "fault").at(-1);
  const where = fault
    ? ` at instruction ${fault.ip}, address ${fault.address}. \`unikiln run\` shows its stack`
    : "";
  return `killed by ${signalName(signal)}${where}.`;
}

/** For a program that should have gone on, or should have ended with status 0. */
export function programEnded(guest: Subject, { exitCode, signal }: Ending): UnikilnError {
  const { reports, crash } = guest.console;
  const [unstarted] = reportsOf(reports, "start_failed");
  if (unstarted) {
    const remedy = "Check the program, its files and its working folder.";
    return guestFailure(
      guest,
      "program_failed",
      `The program could not be started: ${unstarted.reason}. ${remedy}`,
    );
  }
  if (reportsOf(reports, "out_of_memory").length > 0) return outOfMemory(guest, "The program");
  if (signal !== 0)
    return guestFailure(guest, "program_crashed", afterLastWords(guest, `was ${howKilled(guest, signal)}`));
  if (exitCode !== 0) {
    const site = guest.console.lastWords()?.site;
    const child = crash ? ` Its process ${crash.processName} had been ${describeCrash(crash)}.` : "";
    return guestFailure(
      guest,
      "program_failed",
      afterLastWords(guest, `exited with status ${exitCode}${site ? `, in ${site}` : ""}.${child}`),
    );
  }
  const remedy =
    "A server must stay in the foreground. For a program that runs to an end, use the run suite.";
  return guestFailure(
    guest,
    "program_not_listening",
    `The program ended when it should have been serving. ${remedy}`,
  );
}

/** Gives `error` with what a core dump adds to it, if it is about a program that has ended and there is one. */
export async function withCrash(guest: Subject, error: unknown): Promise<unknown> {
  const { console } = guest;
  const isFailure =
    error instanceof UnikilnError && ["program_crashed", "program_failed"].includes(error.code);
  if (!isFailure || !console.ending) return error;
  await console.examineCrash();
  if (!console.crash) return error;
  for (const line of describeStack(console.crash).split("\n")) console.log(line);
  return programEnded(guest, console.ending);
}

/** Whether there is more to say of a program's end than its status does. */
export function needsExplaining(console: GuestConsole, { exitCode, signal }: Ending): boolean {
  if (signal !== 0 || reportsOf(console.reports, "start_failed").length > 0) return true;
  return (
    exitCode !== 0 && Boolean(console.crash || console.lastWords()?.isError || describeCauses(console).length)
  );
}

/** For a guest that QEMU has paused. Its program is not to blame, so nothing is said of what that lacked. */
export function guestPaused({ console }: Subject, state: string): UnikilnError {
  const message = PAUSES[state] ?? `QEMU paused the guest, in the state "${state}". ${SEE_CONSOLE}`;
  return new UnikilnError("guest_crashed", message, { console: console.text() });
}

/** For a hypervisor that has gone with no exit record. */
export function guestCrashed(guest: Subject, { exitCode, signal }: Exit): UnikilnError {
  if (/Kernel panic.*(deadlocked on memory|out of memory)/i.test(guest.console.text())) {
    return outOfMemory(guest, "The kernel");
  }
  const what =
    exitCode === 0
      ? "The guest's kernel stopped"
      : `The hypervisor failed with ${signal ?? `status ${exitCode}`}`;
  return guestFailure(guest, "guest_crashed", `${what} before the program ended. ${SEE_CONSOLE}`);
}
