/** `unikiln doctor`: prints what deploy/doctor.ts finds, a line at a time. */
import type { Command } from "commander";
import { print, printJson } from "../client/terminal.ts";
import { CHECK_NAMES, examine, type Finding, installMissing } from "../deploy/doctor.ts";

const STATUS_WIDTH = "missing".length + 2;
const NAME_WIDTH = Math.max(...CHECK_NAMES.map((name) => name.length)) + 2;
const INDENT = " ".repeat(STATUS_WIDTH + NAME_WIDTH);
/** In a terminal with less room than this for the last column, wrapping it would not help. */
const NARROWEST_DETAIL = 30;

/** Breaks at spaces, but never inside `a command`, which the user will want to copy. */
function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.match(/(?:`[^`]*`|\S)+/g) ?? []) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && longer.length <= width) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}

/** Without `columns`, as in a pipe, each finding is one line. */
export function formatFinding({ status, name, detail }: Finding, columns: number | undefined): string {
  const room = (columns ?? 0) - INDENT.length;
  const lines = wrap(detail, room >= NARROWEST_DETAIL ? room : Number.POSITIVE_INFINITY);
  return status.padEnd(STATUS_WIDTH) + name.padEnd(NAME_WIDTH) + lines.join(`\n${INDENT}`);
}

async function doctor({ fix, json }: { fix?: boolean; json?: boolean }): Promise<void> {
  if (fix) installMissing();
  const findings: Finding[] = [];
  for (const name of CHECK_NAMES) {
    const finding = await examine(name);
    findings.push(finding);
    if (!json) print(formatFinding(finding, process.stdout.columns));
  }
  const ready = findings.every(({ status }) => status !== "missing");
  if (json) printJson({ ready, checks: findings });
  else if (ready) print("\nThis machine is ready.");
  else print("\nThis machine is not ready. Each missing line says what to do.");
  if (!ready) process.exitCode = 1;
}

export function register(program: Command): void {
  program
    .command("doctor")
    .description("say what this machine has and lacks, and the remedy")
    .option("--fix", "first install whatever is missing")
    .option("--json", "print the findings as JSON")
    .action(doctor);
}
