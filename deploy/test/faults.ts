/** What can go wrong with a cluster. Each fault resolves once it is over. */
import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { pause } from "../../client/http.ts";
import { runChild } from "../../host/child.ts";
import { allEnd, descendants } from "../up/test/processes.ts";
import { type Cluster, LEASE_SECONDS } from "./cluster.ts";
import { shell } from "./isolated.ts";

/** A seed fixes the faults, their order and their lengths. Which job each one hits is up to the machine. */
export class Dice {
  readonly #seed: string;
  #throws = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  below(limit: number): number {
    return (
      createHash("sha256")
        .update(`${this.#seed} ${this.#throws++}`)
        .digest()
        .readUInt32BE() % limit
    );
  }

  shuffled<Item>(items: Item[]): Item[] {
    const keyed = items.map((item) => ({ item, key: this.below(2 ** 32) }));
    return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
  }
}

type Node = Cluster["nodes"][number];

export interface Strike {
  cluster: Cluster;
  /** 0 or 1: which of two it hits, unless only the other is at work. */
  side: number;
  milliseconds: number;
}

/** Waits a little for one of that kind to hold a job. */
async function victim({ cluster, side }: Strike, name: Node["name"]): Promise<Node> {
  const nodes = cluster.nodes.filter((node) => node.name === name);
  if (side === 1) nodes.reverse();
  const holders = "select machine from workers join jobs on worker_id = workers.id where state = 'running'";
  for (let tries = 0; tries < 50; tries++) {
    const rows = await cluster.sql(holders).catch(() => []);
    const node = nodes.find(({ machine }) => rows.some((row) => row.machine === machine));
    if (node) return node;
    await pause(30);
  }
  return nodes[0] as Node;
}

const EITHER = ["builder", "runner"] as const;

async function killWorker(strike: Strike, name: Node["name"]): Promise<void> {
  const { worker } = await victim(strike, name);
  const left = descendants(Number(worker.child?.pid));
  await worker.killFor(strike.milliseconds / 4);
  if (left.length > 0) await allEnd(left);
}

async function fill(disk: string, milliseconds: number): Promise<void> {
  const filler = join(disk, "filler");
  await runChild(["cp", "/dev/zero", filler]);
  await pause(milliseconds);
  rmSync(filler, { force: true });
}

export const FAULTS: Record<string, (strike: Strike) => Promise<unknown> | undefined> = {
  "kill an API": ({ cluster, side, milliseconds }) => cluster.apis[side]?.killFor(milliseconds / 4),
  "kill a builder": (strike) => killWorker(strike, "builder"),
  "kill a runner": (strike) => killWorker(strike, "runner"),
  "kill PostgreSQL": ({ cluster, milliseconds }) => cluster.postgres.killFor(milliseconds / 2),
  "kill Redis": ({ cluster, milliseconds }) => cluster.redis.killFor(milliseconds),
  "wipe Redis": () => runChild(["redis-cli", "-h", "127.0.0.1", "flushall"]),
  async "cut a node off"(strike) {
    const { link } = await victim(strike, EITHER[strike.milliseconds % 2] as Node["name"]);
    shell(`ip link set ${link} down`);
    // Always for longer than a lease.
    await pause(1000 * LEASE_SECONDS + strike.milliseconds / 2);
    shell(`ip link set ${link} up`);
  },
  "fill the service's disk": ({ cluster, milliseconds }) => fill(cluster.disk, milliseconds),
  async "fill a node's disk"(strike) {
    const { disk } = await victim(strike, EITHER[strike.milliseconds % 2] as Node["name"]);
    await fill(disk, strike.milliseconds);
  },
};
