/**
 * Load from memcaslap, which libmemcached calls memaslap. It counts a command when it sends it, whatever the reply. It
 * gives up on a broken connection, and exits with 0 regardless. So every figure that it prints is checked here.
 */
import type { Finished } from "../../host/child.ts";
import { requireTool } from "../../host/tools.ts";
import { numberIn, quote, type Tool } from "./bursts.ts";

/** On each connection it sends one set, and then nine gets of keys that the connection has stored. */
const CYCLE = 10;
const VALUE_BYTES = 100;

export function readMemcaslap(
  { stdout, stderr }: Finished,
  commands: number,
): { perSecond: number } | string {
  // It prints each error reply after the number of its descriptor.
  const [, error] = /^<\d+ (.*)/m.exec(stdout) ?? [];
  if (error) return `the server replied ${JSON.stringify(quote(error))}`;
  const perSecond = numberIn(stdout, / TPS: (\d+)/);
  if (!(perSecond > 0)) return `memcaslap gave no rate (${quote(stderr)})`;
  const figure = (name: string): number => numberIn(stdout, new RegExp(`^${name}: (\\d+)`, "m"));
  const [gets, sets, misses, wrong] = [
    figure("cmd_get"),
    figure("cmd_set"),
    figure("get_misses"),
    figure("verify_failed"),
  ];
  if (gets + sets !== commands) return `connections broke after ${gets + sets} of ${commands} commands`;
  if (wrong !== 0) return `${wrong} of ${gets} gets had another value than was stored`;
  if (misses !== 0)
    return `${misses} of ${gets} gets did not find a value that was stored, so the cache may be too small`;
  // It repeats a set until that is stored.
  if (sets > commands / CYCLE) return `${sets - commands / CYCLE} sets were not stored`;
  return { perSecond };
}

export function memcaslap(server: string, connections: number): Tool {
  return {
    connections,
    batch: connections * CYCLE,
    call: (commands) => ({
      command: [
        [requireTool("memcaslap"), `--servers=${server}`, "--threads=1", `--concurrency=${connections}`],
        // The window is the keys that a connection uses at a time. These all fit in memcached's default 64 MiB.
        [`--execute_number=${commands}`, `--fixed_size=${VALUE_BYTES}`, "--win_size=1k", "--verify=1"],
      ].flat(),
    }),
    read: readMemcaslap,
  };
}
