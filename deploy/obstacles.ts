/** What would keep a worker on this machine from doing its jobs. It is found at the start, so that users do not find it. */
import { examine } from "./doctor.ts";
import type { WorkerName } from "./up/workers.ts";

/** Checks of `unikiln doctor`, by the jobs that depend on them. */
const NEEDS: Record<WorkerName, { allJobs: string[]; someJobs: string[] }> = {
  builder: { allJobs: ["kernel"], someJobs: ["engine", "dockerfiles", "namespaces"] },
  runner: { allJobs: ["namespaces"], someJobs: ["linux", "linux-init"] },
};

export interface Obstacle {
  /** Ends with the remedy. */
  message: string;
  /** The worker would fail nearly every job that it took. */
  isFatal: boolean;
}

/** Never rejects. A fault that troubles several of the workers is given once. */
export async function obstaclesOf(...workers: WorkerName[]): Promise<Obstacle[]> {
  const checks = new Set(workers.flatMap((name) => [...NEEDS[name].allJobs, ...NEEDS[name].someJobs]));
  const obstacles: Obstacle[] = [];
  for (const check of checks) {
    const { status, detail } = await examine(check);
    if (status === "ok") continue;
    const stopped = workers.find((name) => NEEDS[name].allJobs.includes(check));
    const effect = stopped ? `The ${stopped} cannot work here.` : "Some jobs will fail here.";
    obstacles.push({ message: `${effect} ${detail}`, isFatal: stopped !== undefined });
  }
  return obstacles;
}
