/** Where a run stands, read from its state alone. */
import { hasEnded, type Run } from "../../core/api.ts";
import type { Progress } from "../../core/result.ts";
import { describeTimeLeft, summarize } from "../../core/summary.ts";

export interface Stage {
  label: string;
  status: "done" | "under way" | "waiting" | "stopped" | "not reached";
}

/** A paired run has two builds. */
const buildsOf = ({ build, base }: Run) => (base ? [build, base] : [build]);
const isBuilt = (run: Run): boolean => buildsOf(run).every(({ state }) => state === "succeeded");

export function isBuilding(run: Run): boolean {
  return buildsOf(run).some(({ state }) => state === "running" || state === "cancelling");
}

/** Whether a run that has not ended has no worker, for itself or for a build. */
export function isQueued(run: Run): boolean {
  return run.state === "queued" || (run.state === "waiting" && !isBuilding(run));
}

/** Not every run has a trial boot, and only the present stage is known. So it is named only while the run is in it. */
export function stagesOf(run: Run): Stage[] {
  const stage = run.progress?.stage;
  const labels = [
    "Build the image",
    stage === "discovering" ? "Trial boot" : "Prepare the guests",
    "Take samples",
  ];
  const present = !isBuilt(run) ? 0 : stage === "sampling" ? 2 : 1;
  const status = hasEnded(run.state) ? "stopped" : isQueued(run) ? "waiting" : "under way";
  return labels.map((label, index) => ({
    label,
    status: index === present ? status : index < present ? "done" : "not reached",
  }));
}

export function suiteOf(run: Run): string | undefined {
  return run.result?.suite ?? run.progress?.suite ?? run.settings.suite;
}

function describeProgress({ stage, done, total, secondsLeft }: Progress): string {
  if (stage === "preparing") return "Checking this machine and preparing the guests.";
  if (stage === "discovering")
    return "Booting the program, to see what it does and how long it needs to warm up.";
  return `${done} of ${total} samples taken${secondsLeft ? `, ${describeTimeLeft(secondsLeft)}` : ""}.`;
}

/** What a run is doing, or how it ended, as a sentence. */
export function describeOutcome(run: Run): string {
  if (run.result) return summarize(run.result, run);
  if (run.state === "cancelled") return "Cancelled before it had a result.";
  if (run.error) return run.error.message;
  if (run.state === "cancelling") return "Stopping the guest.";
  if (run.state === "waiting") return isBuilding(run) ? "Building the image." : "Waiting for a builder.";
  if (run.state === "queued") return "Waiting for a runner. Runs take turns, so that none disturbs another.";
  return describeProgress(run.progress ?? { stage: "preparing", done: 0, total: 0 });
}
