/** The profiles of a run as words, for the terminal and the pages. */
import { formatShare, hottest, KERNEL_FRAME, type Profile } from "./profile.ts";
import type { Result } from "./result.ts";
import { formatNumber, formatRatio } from "./summary.ts";

/** Each target that has a profile, but for a base build, whose profile serves only the difference. */
export function profilesOf({
  profile,
  baselineProfiles = {},
}: Pick<Result, "profile" | "baselineProfiles">): [target: string, profile: Profile][] {
  return Object.entries({ ...(profile && { unikernel: profile }), ...baselineProfiles });
}

export function legendOf({ unit }: Profile): string {
  return `Width is ${unit ?? "time"}, and the kernel's work is coloured.`;
}

/** Of the normal distribution, for 95%. */
const STANDARD_ERRORS = 1.96;

/** What no kernel at all would gain, if the program had that share of so many busy samples. */
function describeCeiling(share: number, samples: number): string {
  const margin = STANDARD_ERRORS * Math.sqrt((share * (1 - share)) / samples);
  if (share <= 2 * margin || !(share > 0)) return "";
  const range = `${formatRatio(1 / Math.min(1, share + margin))} to ${formatRatio(1 / (share - margin))}`;
  return ` With no kernel at all, its busy time would be about ${formatRatio(1 / share)} shorter (${range}).`;
}

export function describeProfile(profile: Profile): string {
  const samples = profile.stacks.reduce((sum, { count }) => sum + count, 0);
  if (samples === 0) return "The program ended before a sample was due.";
  const share = (prefix: string): number =>
    hottest(profile).reduce((sum, [frame, part]) => sum + (frame.startsWith(prefix) ? part : 0), 0);
  const idle = share(`${KERNEL_FRAME}idle`);
  const [program, kernel] = [Math.max(0, 1 - share(KERNEL_FRAME)), share(KERNEL_FRAME) - idle];
  if (profile.unit)
    return `Of ${formatNumber(samples)} samples of instructions, ${formatShare(program)} were in the program and ${formatShare(kernel)} in the kernel.`;
  const shares = `The program took ${formatShare(program)} of the time and the kernel ${formatShare(kernel)}, and ${formatShare(idle)} was idle.`;
  return shares + describeCeiling(program / (1 - idle), samples * (1 - idle));
}
