/** Where a run stands, read from its state alone. */
import type { Run } from "../../core/api.ts";
import type { Progress } from "../../core/result.ts";
import { describeTimeLeft } from "../../core/summary.ts";

export const STAGES = [
  { name: "building", label: "Build the image", doing: "Building the image." },
  { name: "preparing", label: "Prepare a runner", doing: "Checking this machine and preparing the guests." },
  {
    name: "discovering",
    label: "Trial boot",
    doing: "Booting the program, to see what it does and how long it needs to warm up.",
  },
  { name: "sampling", label: "Take samples", doing: "Taking samples." },
] as const;

/** An index into `STAGES`: the stage under way, or the one in which the run stopped. */
export function stageOf(run: Run): number {
  const name = run.build.state === "succeeded" ? (run.progress?.stage ?? "preparing") : "building";
  return STAGES.findIndex((stage) => stage.name === name);
}

export function suiteOf(run: Run): string | undefined {
  return run.result?.suite ?? run.progress?.suite ?? run.settings.suite;
}

function describeSampling({ done, total, secondsLeft }: Progress): string {
  return `${done} of ${total} samples taken${secondsLeft ? `, ${describeTimeLeft(secondsLeft)}` : ""}.`;
}

/** What a run that has not ended is doing, as a sentence. */
export function describeStage(run: Run): string {
  if (run.state === "cancelling") return "Stopping the guest.";
  if (run.build.state === "queued") return "Waiting for a builder.";
  if (run.state === "queued") return "Waiting for a runner. Runs take turns, so that none disturbs another.";
  if (run.progress?.stage === "sampling") return describeSampling(run.progress);
  return STAGES[stageOf(run)]?.doing ?? "";
}
