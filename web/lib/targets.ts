const COLOURED = ["unikernel", "linux", "linux-tuned", "linux-twin", "native", "container"];

/** A target's colour, in charts and beside its name. The theme defines it for light and dark. */
export function targetColour(target: string): string {
  return `var(--target-${COLOURED.includes(target) ? target : "other"})`;
}
