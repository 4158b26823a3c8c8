/** A gate's checks in words. The command line, the comment and the page all use these, so that they agree. */
import { type Check, outcomeOf } from "./gate.ts";
import { formatNumber, metricLabel } from "./summary.ts";

/** "+3.1%" or "−0.25%". */
export function formatChange(percent: number): string {
  const size = formatNumber(Math.round(Math.abs(percent) * 100) / 100);
  return size === "0" ? "0%" : `${percent < 0 ? "−" : "+"}${size}%`;
}

/** The change in the metric's own value, and its interval unless it is exact: "+3.1% (+2.9% to +3.3%)". */
function changeOf({ worseByPercent, better }: Check): string {
  if (!worseByPercent) return "–";
  const { estimate, low, high } = worseByPercent;
  const [change, least, most] = better === "lower" ? [estimate, low, high] : [-estimate, -high, -low];
  return formatChange(change) + (low === high ? "" : ` (${formatChange(least)} to ${formatChange(most)})`);
}

function findingOf({ outcome, required }: Check): string {
  if (outcome === "unsettled") return required ? "no verdict" : "no regression found";
  return outcome === "cleared" ? "within threshold" : "regression";
}

export const CHECK_HEADING = ["Checked", "Change (interval)", "Threshold", "Finding"];

export function checkRow(check: Check): string[] {
  return [metricLabel(check), changeOf(check), `${check.thresholdPercent}%`, findingOf(check)];
}

function describeCheck(check: Check): string {
  const { outcome, label, thresholdPercent, worseByPercent, note } = check;
  if (outcome === "regression")
    return `${metricLabel(check)} changed by ${changeOf(check)}, beyond the threshold of ${thresholdPercent}%.`;
  if (outcome === "cleared") return `${metricLabel(check)} did not get worse by over ${thresholdPercent}%.`;
  const why = worseByPercent ? `It changed by ${changeOf(check)}. More pairs would narrow that.` : note;
  return `A regression of over ${thresholdPercent}% in ${label} is not ruled out. ${why ?? ""}`.trim();
}

/** A sentence for each check that decided the outcome. A pass also says what it leaves open. */
export function describeChecks(checks: Check[]): string {
  const whole = outcomeOf(checks);
  const told = checks.filter(({ outcome }) => whole === "cleared" || outcome === whole);
  return told.map(describeCheck).join(" ");
}
