/** `unikiln ps`: the guests that have names. */
import type { Command } from "commander";
import { print, printJson } from "../client/terminal.ts";
import { describeForward } from "../runner/forward.ts";
import { type GuestState, guestNames, NamedGuest } from "../runner/named/store.ts";
import type { RunPlan } from "./run-once.ts";
import { printTable } from "./table.ts";

interface Options {
  all?: true;
  quiet?: true;
  json?: true;
}

interface Row extends GuestState {
  name: string;
  image: string;
  ports: string[];
}

const UNITS: [name: string, seconds: number][] = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];

function ageOf(since: string): string {
  const seconds = Math.max(0, (Date.now() - Date.parse(since)) / 1000);
  const [unit, length] = UNITS.find(([, length]) => seconds >= 2 * length) ?? ["second", 1];
  const count = Math.floor(seconds / length);
  return `${count} ${unit}${count === 1 ? "" : "s"}`;
}

/** In the words of `docker ps`. */
function statusOf({ phase, since, exitStatus, health, isAsleep }: GuestState): string {
  const verdict = health ? ` (${health.status === "starting" ? "health: starting" : health.status})` : "";
  return {
    starting: "Starting",
    running: `Up ${ageOf(since)}${verdict}${isAsleep ? " (asleep)" : ""}`,
    restarting: `Restarting (${exitStatus}) ${ageOf(since)} ago`,
    exited: `Exited (${exitStatus}) ${ageOf(since)} ago`,
    dead: "Dead",
  }[phase];
}

/** None if the guest is removed meanwhile. Its plan holds secrets, so only these fields leave it. */
async function rowsOf(name: string): Promise<Row[]> {
  const guest = NamedGuest.find(name);
  if (!guest) return [];
  try {
    const { argument, flags } = guest.plan() as RunPlan;
    return [
      { name, image: argument, ports: (flags.publish ?? []).map(describeForward), ...(await guest.state()) },
    ];
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return [];
    throw error;
  } finally {
    guest.close();
  }
}

async function ps({ all, quiet, json }: Options): Promise<void> {
  const hasEnded = ({ phase }: Row): boolean => phase === "exited" || phase === "dead";
  const rows = (await Promise.all(guestNames().map(rowsOf))).flat().filter((row) => all || !hasEnded(row));
  if (json) return printJson(rows);
  if (quiet) return rows.forEach(({ name }) => void print(name));
  printTable([
    ["NAME", "IMAGE", "STATUS", "PORTS"],
    ...rows.map((row) => [row.name, row.image, statusOf(row), hasEnded(row) ? "" : row.ports.join(", ")]),
  ]);
}

export function register(program: Command): void {
  program
    .command("ps")
    .description("list the guests that `run -d` or `run --name` started, with their health")
    .option("-a, --all", "list those that have ended too")
    .option("-q, --quiet", "print only their names")
    .option("--json", "print JSON, with what each one's last health check said")
    .action(ps);
}
