/**
 * Transactions and selects, from pgbench. The transaction is its `simple-update`. Its default one also updates a table
 * that has a single row at this scale, so that the clients would mostly wait for each other.
 */
import type { Answer } from "../answers.ts";
import { Bursts, loadFailure } from "../generators/bursts.ts";
import { Database, type Ledger, pgbenchVersion } from "../generators/pgbench.ts";
import type { Guest } from "../guest/guest.ts";
import { awaitAnswer } from "../http/probe.ts";
import { type Client, loadSuite, RATE } from "./load-suite.ts";
import { type MetricSpec, type Suite, servedBy, type Workload } from "./suite.ts";

/** Each is a process of the server's. */
const STANDARD_CLIENTS = 8;

const TRANSACTIONS: MetricSpec = {
  name: "transactions_per_second",
  label: "transactions per second",
  ...RATE,
};
const SELECTS: MetricSpec = { name: "selects_per_second", label: "selects per second", ...RATE };

/** How the tables show that transactions were lost or done by half, if they do. */
export function auditOf(before: Ledger, after: Ledger, transactions: number): string | undefined {
  const recorded = after.history - before.history;
  if (recorded !== transactions)
    return `${transactions} transactions were committed, but the history gained ${recorded} rows`;
  if (after.accounts !== before.accounts) return `${before.accounts} accounts became ${after.accounts}`;
  return after.imbalance === before.imbalance
    ? undefined
    : "the accounts do not add up to what the history says";
}

function answerOf({ accounts, imbalance }: Ledger): Answer {
  const text = `${accounts} accounts, whose sum differs from the history's by ${imbalance}`;
  return { of: "reply", text, bytes: text.length, digest: text };
}

async function connect(guest: Guest, workload: Workload): Promise<Client> {
  const { endpoint, timeoutSeconds } = servedBy(workload);
  const { connections = STANDARD_CLIENTS } = workload.settings;
  const first = await awaitAnswer(guest, endpoint, timeoutSeconds);
  const database = new Database(guest, workload);
  const before = await database.prepare();
  const updates = new Bursts(guest, workload, database.load("simple-update", connections));
  const selects = new Bursts(guest, workload, database.load("select-only", connections));
  return {
    ...updates.asClient(TRANSACTIONS.name),
    firstAnswerAtMs: first.atMs,
    async measure(seconds) {
      const written = await updates.measure(TRANSACTIONS.name, seconds);
      const read = await selects.measure(SELECTS.name, seconds);
      return {
        values: { ...written.values, ...read.values },
        hindrances: { ...written.hindrances, ...read.hindrances },
      };
    },
    async finish() {
      const after = await database.ledger();
      const fault = auditOf(before, after, updates.operations);
      if (fault) throw loadFailure(guest, fault);
      return { output: `${updates.output}\n${selects.output}`, answers: [answerOf(after)] };
    },
  };
}

export const postgres: Suite = loadSuite({
  protocol: "postgres",
  isDefault: true,
  operation: "transaction",
  metrics: [TRANSACTIONS, SELECTS],
  standardSeconds: 2,
  connect,
  versions: async () => ({ pgbench: await pgbenchVersion() }),
});
