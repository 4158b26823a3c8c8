/**
 * Load from pgbench, and the tables that it needs. It exits with 2 if a client was aborted, but with 0 if transactions
 * failed on a deadlock or a serialization error, and prints a rate in both cases. It never looks at a query's result.
 */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../../core/config.ts";
import { type Finished, runChild } from "../../host/child.ts";
import { pinned } from "../../host/cpus.ts";
import { SANDBOX_ENV } from "../../host/sandbox.ts";
import { postgresqlDirs, requireTool } from "../../host/tools.ts";
import { guestFailure } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import { servedBy, type Workload } from "../suites/suite.ts";
import { numberIn, quote, type Tool } from "./bursts.ts";

/** Filling the tables takes an emulated guest many seconds. */
const LEAST_SETUP_SECONDS = 120;

const LEDGER_QUERY = `select accounts, history, balances - deltas from
  (select count(*) as accounts, coalesce(sum(abalance), 0) as balances from pgbench_accounts) as a,
  (select count(*) as history, coalesce(sum(delta), 0) as deltas from pgbench_history) as h`;

const LOGIN_REMEDY = [
  "pgbench logs in with the program's own variables: POSTGRES_USER, POSTGRES_PASSWORD and POSTGRES_DB, or PGUSER,",
  "PGPASSWORD and PGDATABASE. Give a password with --env, or as a secret of the project. The server must let that user",
  "in over the network without TLS, and let them create tables.",
].join(" ");

/** What the tables hold. Each transaction adds one row of history, and that row's amount to an account. */
export interface Ledger {
  accounts: number;
  history: number;
  /** The sum of the accounts, less that of the history. No transaction changes it. */
  imbalance: number;
}

/** Debian's /usr/bin holds only a wrapper, which reads the settings of the machine's own clusters. */
function programOf(name: "pgbench" | "psql"): string {
  const paths = postgresqlDirs().map((folder) => join(folder, name));
  return paths.find(existsSync) ?? requireTool(name);
}

export async function pgbenchVersion(): Promise<string> {
  return /\d[\d.]*/.exec((await runChild([programOf("pgbench"), "--version"])).stdout)?.[0] ?? "unknown";
}

/** libpq's variables, from those of the program. The defaults are those of the official postgres image. */
export function loginOf(env: Environment): Environment {
  const user = env.PGUSER || env.POSTGRES_USER || "postgres";
  return {
    PGUSER: user,
    PGPASSWORD: env.PGPASSWORD || env.POSTGRES_PASSWORD || "",
    PGDATABASE: env.PGDATABASE || env.POSTGRES_DB || env.POSTGRES_USER || user,
    // Or else libpq would offer the guest a password from the runner's own ~/.pgpass.
    PGPASSFILE: "/nonexistent",
  };
}

export function readPgbench(
  { exitCode, stdout, stderr }: Finished,
  transactions: number,
): { perSecond: number } | string {
  if (exitCode !== 0) return quote(stderr) || "pgbench failed";
  const processed = numberIn(stdout, /^number of transactions actually processed: (\d+)/m);
  if (processed < transactions) return `${transactions - processed} of ${transactions} transactions failed`;
  const perSecond = numberIn(stdout, /^tps = ([\d.]+) \(without initial connection time\)/m);
  return perSecond > 0 && processed === transactions ? { perSecond } : "pgbench gave no rate";
}

/** The database of a guest whose server accepts connections. */
export class Database {
  readonly #env: Environment;
  readonly #address: string;

  constructor(
    private readonly guest: Guest,
    private readonly workload: Workload,
  ) {
    this.#env = loginOf(guest.env);
    // With this argument, PGDATABASE is only a name. Without one, pgbench would read it as a place to connect to.
    this.#address = `host=${guest.address} port=${servedBy(workload).endpoint.port} sslmode=disable gssencmode=disable`;
  }

  /** Makes and fills pgbench's tables, unless they are there. Gives what they hold. */
  async prepare(): Promise<Ledger> {
    const ledger = await this.#queryLedger();
    if (typeof ledger !== "string" && ledger.accounts > 0) return ledger;
    const finished = await this.#run([programOf("pgbench"), "--initialize", "--quiet"]);
    if (finished.exitCode === 0) return this.ledger();
    const cause = finished.timedOut
      ? "it took too long"
      : quote(finished.stderr.replace(/^[\s\S]*?pgbench: \w+: /, ""));
    const remedy = finished.timedOut ? "Raise the time limit." : LOGIN_REMEDY;
    throw guestFailure(this.guest, "bad_response", `pgbench could not make its tables: ${cause}. ${remedy}`);
  }

  async ledger(): Promise<Ledger> {
    const ledger = await this.#queryLedger();
    if (typeof ledger !== "string") return ledger;
    throw guestFailure(this.guest, "bad_response", `pgbench's tables could not be read: ${ledger}.`);
  }

  /** `script` is one of pgbench's own. */
  load(script: "simple-update" | "select-only", clients: number): Tool {
    return {
      connections: clients,
      batch: clients,
      call: (transactions, round) => ({
        command: [
          // Its vacuum would empty the history, and would be counted as work.
          [programOf("pgbench"), `--builtin=${script}`, "--no-vacuum", `--random-seed=${round}`],
          [`--client=${clients}`, `--transactions=${transactions / clients}`, this.#address],
        ].flat(),
        env: this.#env,
      }),
      read: readPgbench,
    };
  }

  async #queryLedger(): Promise<Ledger | string> {
    const options = [
      "--no-psqlrc",
      "--no-password",
      "--no-align",
      "--tuples-only",
      `--command=${LEDGER_QUERY}`,
    ];
    const { stdout, stderr, timedOut } = await this.#run([programOf("psql"), ...options]);
    const [, accounts, history, imbalance] = /^(\d+)\|(\d+)\|(-?\d+)$/m.exec(stdout) ?? [];
    if (imbalance === undefined) return timedOut ? "it took too long" : quote(stderr || stdout);
    return { accounts: Number(accounts), history: Number(history), imbalance: Number(imbalance) };
  }

  #run(command: string[]): Promise<Finished> {
    const { timeoutSeconds, generatorCpus } = this.workload;
    return this.guest.run(pinned([...command, this.#address], generatorCpus), {
      env: { ...SANDBOX_ENV, ...this.#env },
      timeoutMs: Math.max(LEAST_SETUP_SECONDS, timeoutSeconds) * 1000,
    });
  }
}
