/** Where the unikernel's time went, in boots that were not measured. */
import { z } from "zod";

/** What starts the name of a stack's last frame, where the kernel was at work. */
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
  /** Folded: frames from the outermost in, joined by `;`. A count is of samples, about 500 to a second. */
  stacks: z.array(z.object({ stack: z.string(), count: z.number() })),
  /** For each of the `requests`. With none, for the whole of a program that ends, to within its last 100 ms. */
  counts: z.record(z.string(), z.number()),
  requests: z.number().optional(),
});
export type Profile = z.infer<typeof Profile>;

export function countLabel(name: string): string {
  return name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());
}

/** Each innermost frame with its share of the samples, greatest first. */
export function hottest({ stacks }: Profile): [frame: string, share: number][] {
  const total = stacks.reduce((sum, { count }) => sum + count, 0);
  const shares = new Map<string, number>();
  for (const { stack, count } of stacks) {
    const frame = stack.slice(stack.lastIndexOf(";") + 1);
    shares.set(frame, (shares.get(frame) ?? 0) + count / total);
  }
  return [...shares].sort(([, a], [, b]) => b - a);
}

export function formatShare(share: number): string {
  return `${(share * 100).toFixed(1)}%`;
}

export function describeProfile(profile: Profile): string {
  const frames = hottest(profile);
  if (frames.length === 0) return "The program ended before a sample was due.";
  const share = (prefix: string): number =>
    frames.reduce((sum, [frame, part]) => sum + (frame.startsWith(prefix) ? part : 0), 0);
  const [kernel, idle] = [share(KERNEL_FRAME), share(`${KERNEL_FRAME}idle`)];
  return `The program took ${formatShare(Math.max(0, 1 - kernel))} of the time and the kernel ${formatShare(kernel - idle)}, and ${formatShare(idle)} was idle.`;
}
