/** Where a target's instructions or time went, in boots that were not measured. */
import { z } from "zod";

/** What starts the names of a stack's last frames, where the kernel was at work. */
export const KERNEL_FRAME = "kernel: ";

export const COUNT_NAMES = [
  "system_calls",
  "interrupts",
  "notifications",
  "page_faults",
  "thread_switches",
  "bytes_copied",
] as const;

export const Profile = z.object({
  /** What a sample stands for a share of. Absent if that is time, with about 500 samples to a second. */
  unit: z.literal("instructions").optional(),
  /** Folded: frames from the outermost in, joined by `;`. A count is of samples. */
  stacks: z.array(z.object({ stack: z.string(), count: z.number() })),
  /** Only the unikernel has these. For each of the `requests`. With none, for the whole of a program that ends, to within its last 100 ms. */
  counts: z.record(z.string(), z.number()),
  requests: z.number().optional(),
});
export type Profile = z.infer<typeof Profile>;

export function countLabel(name: string): string {
  return name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());
}

/** Each of the program's functions and each kind of the kernel's work, with its share of the samples, greatest first. */
export function hottest({ stacks }: Profile): [frame: string, share: number][] {
  const total = stacks.reduce((sum, { count }) => sum + count, 0);
  const shares = new Map<string, number>();
  for (const { stack, count } of stacks) {
    const frames = stack.split(";");
    const frame = frames.find((it) => it.startsWith(KERNEL_FRAME)) ?? frames.at(-1) ?? "";
    shares.set(frame, (shares.get(frame) ?? 0) + count / total);
  }
  return [...shares].sort(([, a], [, b]) => b - a);
}

export function formatShare(share: number): string {
  return `${(share * 100).toFixed(1)}%`;
}
