/**
 * Throughput through a router against its number of rules. The image gives only the kernel: the rules and
 * addresses are the suite's. A unikernel's rules are fixed at boot, so it boots for each point, while Linux
 * loads one ruleset after another.
 */
import type { RunSettings } from "../../core/config.ts";
import { invalidConfig } from "../../core/errors.ts";
import { RULE_COUNTS, RULE_KINDS, type RuleKind, throughputName } from "../../core/router/curves.ts";
import { DEFAULT_INTERFACES } from "../../core/router/topology.ts";
import { compileRules } from "../../formats/firewall/compile.ts";
import type { Namespace } from "../../host/namespace.ts";
import { configure, openFarEnd } from "../firewall/ends.ts";
import { FILTERS, type FilterName } from "../firewall/linux-router.ts";
import { BLOCKED, nftRules, type Point } from "../firewall/rulesets.ts";
import { checkBlocking, flood, iperfVersion, stream } from "../firewall/traffic.ts";
import { saturation } from "../guest/generator.ts";
import type { Guest } from "../guest/guest.ts";
import type { Image } from "../image.ts";
import { FAR_NETWORK, MIB, NETWORK } from "../machine.ts";
import { TARGETS } from "../targets/index.ts";
import { countPerOperation, type Operations } from "./counting.ts";
import type { Limit, Measurement, MetricSpec, Stage, Suite, Workload } from "./suite.ts";

interface Trial extends Point {
  /** Whether small packets are counted too. */
  floods: boolean;
}

const OWN_RULES = "Every target ran the suite's own rules and addresses. The image's were not measured.";

function withRules({ kind, count }: Point): string {
  return count === 0 ? "with no rules" : `with ${count.toLocaleString("en")} rules by ${RULE_KINDS[kind]}`;
}

const throughput = (point: Point, most: number): MetricSpec => ({
  name: throughputName(point.kind, point.count),
  label: `throughput ${withRules(point)}`,
  unit: "B/s",
  better: "higher",
  detail: point.count !== most,
});

const packetRate = (point: Point): MetricSpec => ({
  name: `packets_${point.count}`,
  label: `small packets per second ${withRules(point)}`,
  unit: "1/s",
  better: "higher",
});

/** Waits until the router has the point's rules, and gives the namespace beyond it. */
async function reachRouter(guest: Guest, point: Point): Promise<Namespace> {
  await (guest.target.loadRules?.(guest, point) ?? guest.started());
  await configure(guest.namespace, [`address add ${BLOCKED.addresses}/32 dev ${NETWORK.tap}`]);
  const far = await openFarEnd(guest);
  // Replies go to these ports, which no rule may name.
  await guest.run(["/bin/sh", "-c", "echo 32768 60999 >/proc/sys/net/ipv4/ip_local_port_range"], {
    timeoutMs: 30_000,
  });
  return far;
}

async function measurePoints(guest: Guest, points: Trial[], workload: Workload): Promise<Measurement> {
  const { generatorCpus: cpus, load } = workload;
  const [first = { kind: "ports", count: 0 }] = points;
  const far = await reachRouter(guest, first);
  const hindrances: Record<string, Limit | undefined> = {};
  const result = { values: {} as Record<string, number>, hindrances, output: "", warnings: [OWN_RULES] };
  for (const point of points) {
    if (point !== first) await guest.target.loadRules?.(guest, point);
    await checkBlocking(guest, point);
    if (point === first) await stream(guest, far, cpus, ["--bytes", "32M"]);
    const transfer = await stream(guest, far, cpus, ["--time", String(load.measureSeconds)]);
    const name = throughputName(point.kind, point.count);
    result.values[name] = transfer.bytesPerSecond;
    result.output += `TCP ${withRules(point)}: ${transfer.output}\n`;
    hindrances[name] = saturation({ own: transfer.utilisation, all: transfer.utilisation });
    if (point.floods)
      result.values[packetRate(point).name] = await flood(guest, far, cpus, load.measureSeconds);
  }
  return result;
}

/** An operation is a MiB of TCP that has arrived beyond the router. */
async function transfers(guest: Guest, point: Point, { generatorCpus }: Workload): Promise<Operations> {
  const far = await reachRouter(guest, point);
  await checkBlocking(guest, point);
  return {
    batch: 8,
    bytesEach: MIB,
    perform: async (mib) => (await stream(guest, far, generatorCpus, ["--bytes", `${mib}M`])).bytes / MIB,
    finish: async () => ({ warnings: [OWN_RULES] }),
  };
}

const programs = new Map<string, string>();

function programFor(point: Point): string {
  const interfaces = DEFAULT_INTERFACES.map((it, at) => ({ ...it, mac: [NETWORK, FAR_NETWORK][at]?.mac }));
  const name = throughputName(point.kind, point.count);
  const program = programs.get(name) ?? compileRules(nftRules(point), { interfaces, routes: [] }).program;
  programs.set(name, program);
  return program;
}

function suiteAt(ruleCounts: readonly number[]): Suite {
  const counts = RULE_COUNTS.filter((count) => count > 0 && ruleCounts.includes(count));
  const most = Math.max(...counts);
  const headline: Point = { kind: "ports", count: most };
  const points: Trial[] = [
    { kind: "ports", count: 0, floods: true },
    // Rules for TCP's ports would let UDP off lightly.
    ...(Object.keys(RULE_KINDS) as RuleKind[]).flatMap((kind) =>
      counts.map((count) => ({ kind, count, floods: count === most && kind === "addresses" })),
    ),
  ];
  return {
    server: "unused",
    claims: (_, { manifest }) => manifest.variant === "router",
    prepare,
    standardSeconds: 1,
    metrics: [
      throughput(headline, most),
      ...points
        .filter(({ kind, count }) => kind !== "ports" || count !== most)
        .map((it) => throughput(it, most)),
      ...points.filter(({ floods }) => floods).map(packetRate),
    ],
    stages(target, workload): Stage[] {
      if (target.loadRules) return [{ measure: (guest) => measurePoints(guest, points, workload) }];
      return points.map((point) => ({
        manifest: { firewall: programFor(point) },
        measure: (guest) => measurePoints(guest, [point], workload),
      }));
    },
    counting: {
      ...countPerOperation("MiB", (guest, workload) => transfers(guest, headline, workload)),
      label: `instructions per MiB ${withRules(headline)}`,
      manifest: () => ({ firewall: programFor(headline) }),
    },
    versions: async () => ({ iperf3: await iperfVersion() }),
  };
}

export const firewall: Suite = {
  ...suiteAt(RULE_COUNTS),
  adapt: ({ ruleCounts = RULE_COUNTS }) => suiteAt(ruleCounts),
};

/** For a router, the target `linux` stands for each of Linux's filters. */
function prepare(settings: RunSettings, { manifest }: Image): RunSettings {
  if (manifest.variant !== "router")
    throw invalidConfig("The firewall suite needs a router. Build one from rules, or use catalog:firewall.");
  const filters = Object.keys(FILTERS) as FilterName[];
  const targets = [...new Set(settings.targets.flatMap((name) => (name === "linux" ? filters : [name])))];
  const other = targets.find((name) => !TARGETS[name].offers.includes("routing")) ?? settings.foreign?.name;
  if (other)
    throw invalidConfig(`${other} cannot be a router. The targets are unikernel, ${filters.join(", ")}.`);
  return { ...settings, targets };
}
