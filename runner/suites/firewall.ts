/**
 * Throughput through a router against its number of rules. The image gives only the kernel: the rules and
 * addresses are the suite's. A unikernel's rules are fixed at boot, so it boots for each point, while Linux
 * loads one ruleset after another. The settings can ask for NAT instead, or for the image's own rules.
 */
import type { RunSettings } from "../../core/config.ts";
import { invalidConfig } from "../../core/errors.ts";
import { RULE_COUNTS, RULE_KINDS, type RuleKind, throughputName } from "../../core/router/curves.ts";
import { DEFAULT_INTERFACES } from "../../core/router/topology.ts";
import { compileRules } from "../../formats/firewall/compile.ts";
import { configure, openPath, type Path } from "../firewall/ends.ts";
import { FILTERS, type FilterName } from "../firewall/linux-router.ts";
import { ownRules } from "../firewall/own-rules.ts";
import { BLOCKED, NAT, nftNat, nftRules, type Point } from "../firewall/rulesets.ts";
import { checkBlocking, flood, iperfVersion, packets, stream } from "../firewall/traffic.ts";
import { saturation } from "../guest/generator.ts";
import type { Guest } from "../guest/guest.ts";
import type { Image } from "../image.ts";
import { FAR_NETWORK, NETWORK } from "../machine.ts";
import { TARGETS } from "../targets/index.ts";
import { countPerOperation } from "./counting.ts";
import type { Counting, Measurement, MetricSpec, Stage, Suite, Workload } from "./suite.ts";

/** What is measured under one ruleset. With no `packets`, there is no flood of small ones. */
interface Figures {
  throughput: MetricSpec;
  packets?: MetricSpec;
}

const OWN_RULES = "Every target ran the suite's own rules and addresses. The image's were not measured.";

function withRules({ kind, count }: Point): string {
  if (kind === "nat") return "with NAT";
  return count === 0 ? "with no rules" : `with ${count.toLocaleString("en")} rules by ${RULE_KINDS[kind]}`;
}

function figures(name: string, packetsName: string | undefined, rules: string, detail = false): Figures {
  const better = "higher";
  return {
    throughput: { name, label: `throughput ${rules}`, unit: "B/s", better, detail },
    packets: packetsName
      ? { name: packetsName, label: `small packets per second ${rules}`, unit: "1/s", better }
      : undefined,
  };
}

/** Waits until the router has the point's rules. */
async function reachRouter(guest: Guest, point: Point): Promise<Path> {
  await (guest.target.loadRules?.(guest, point) ?? guest.started());
  await configure(guest.namespace, [`address add ${BLOCKED.addresses}/32 dev ${NETWORK.tap}`]);
  const path = await openPath(guest);
  // With no way back, the far end can answer only what was translated.
  if (point.kind === "nat") await configure(path.far, ["route delete default"]);
  // Replies go to these ports, which no rule may name.
  await guest.run(["/bin/sh", "-c", "echo 32768 60999 >/proc/sys/net/ipv4/ip_local_port_range"], {
    timeoutMs: 30_000,
  });
  return path;
}

async function warmUp(guest: Guest, path: Path, { generatorCpus }: Workload): Promise<void> {
  await stream(guest, path, generatorCpus, ["--bytes", "32M"]);
}

async function measure(guest: Guest, path: Path, wanted: Figures, workload: Workload): Promise<Measurement> {
  const { generatorCpus: cpus, load } = workload;
  const { name, label } = wanted.throughput;
  const { bytesPerSecond, utilisation, output } = await stream(guest, path, cpus, [
    "--time",
    String(load.measureSeconds),
  ]);
  const values = { [name]: bytesPerSecond };
  if (wanted.packets) values[wanted.packets.name] = await flood(guest, path, cpus, load.measureSeconds);
  const hindrances = { [name]: saturation({ own: utilisation, all: utilisation }) };
  return { values, hindrances, output: `${label.replace("throughput", "TCP")}: ${output}\n` };
}

async function measurePoints(
  guest: Guest,
  points: [Point, Figures][],
  workload: Workload,
): Promise<Measurement> {
  const result = { values: {}, hindrances: {}, output: "", warnings: [OWN_RULES] };
  let path: Path | undefined;
  for (const [point, wanted] of points) {
    const isFirst = !path;
    if (path) await guest.target.loadRules?.(guest, point);
    path ??= await reachRouter(guest, point);
    await checkBlocking(guest, point);
    if (isFirst) await warmUp(guest, path, workload);
    const { values, hindrances, output } = await measure(guest, path, wanted, workload);
    Object.assign(result.values, values);
    Object.assign(result.hindrances, hindrances);
    result.output += output;
  }
  return result;
}

const programs = new Map<string, string>();

function programFor(point: Point): string {
  const interfaces = DEFAULT_INTERFACES.map((it, at) => ({ ...it, mac: [NETWORK, FAR_NETWORK][at]?.mac }));
  const rules = (): string => (point.kind === "nat" ? nftNat({ withFlowtable: false }) : nftRules(point));
  const program = programs.get(withRules(point)) ?? compileRules(rules(), { interfaces, routes: [] }).program;
  programs.set(withRules(point), program);
  return program;
}

function countAt(point: Point): Counting {
  return {
    ...countPerOperation("packet", async (guest, { generatorCpus }) => {
      const path = await reachRouter(guest, point);
      await checkBlocking(guest, point);
      return packets(guest, path, generatorCpus, [OWN_RULES]);
    }),
    label: `instructions per packet ${withRules(point)}`,
    manifest: () => ({ firewall: programFor(point) }),
  };
}

const COMMON = {
  server: "unused",
  claims: (_, { manifest }) => manifest.variant === "router",
  prepare,
  standardSeconds: 1,
  versions: async () => ({ iperf3: await iperfVersion() }),
} satisfies Partial<Suite>;

function metricsOf(headline: MetricSpec, all: Figures[]): Suite["metrics"] {
  const others = [...all.map((it) => it.throughput), ...all.flatMap((it) => it.packets ?? [])];
  return [headline, ...others.filter(({ name }) => name !== headline.name)];
}

function suiteOf(points: [Point, Figures][], headline: MetricSpec, counted: Point): Suite {
  return {
    ...COMMON,
    metrics: metricsOf(
      headline,
      points.map(([, wanted]) => wanted),
    ),
    stages(target, workload): Stage[] {
      if (target.loadRules) return [{ measure: (guest) => measurePoints(guest, points, workload) }];
      return points.map(([point, wanted]) => ({
        manifest: () => ({ firewall: programFor(point) }),
        measure: (guest) => measurePoints(guest, [[point, wanted]], workload),
      }));
    },
    counting: countAt(counted),
  };
}

function curves(ruleCounts: readonly number[]): Suite {
  const counts = RULE_COUNTS.filter((count) => count > 0 && ruleCounts.includes(count));
  const most = Math.max(...counts);
  const at = (kind: RuleKind, count: number): [Point, Figures] => {
    // Rules for TCP's ports would let UDP off lightly.
    const packetsName =
      count === 0 || (count === most && kind === "addresses") ? `packets_${count}` : undefined;
    return [
      { kind, count },
      figures(throughputName(kind, count), packetsName, withRules({ kind, count }), count !== most),
    ];
  };
  const kinds = Object.keys(RULE_KINDS) as RuleKind[];
  const points = [at("ports", 0), ...kinds.flatMap((kind) => counts.map((count) => at(kind, count)))];
  return suiteOf(points, at("ports", most)[1].throughput, { kind: "addresses", count: most });
}

function translating(): Suite {
  const wanted = figures("throughput_nat", "packets_nat", withRules(NAT));
  return suiteOf([[NAT, wanted]], wanted.throughput, NAT);
}

function ofImage(through: readonly string[]): Suite {
  const filtered = figures("throughput_own", "packets_own", "with the image's rules");
  const unfiltered = figures(throughputName("ports", 0), "packets_0", "with no rules");
  const counted = ownRules(through, "filtered");
  return {
    ...COMMON,
    metrics: metricsOf(filtered.throughput, [filtered, unfiltered]),
    stages: (_, workload) =>
      (["filtered", "unfiltered"] as const).map((version): Stage => {
        const { manifest, reach } = ownRules(through, version);
        return {
          manifest,
          async measure(guest) {
            const path = await reach(guest, workload);
            await warmUp(guest, path, workload);
            return measure(guest, path, { filtered, unfiltered }[version], workload);
          },
        };
      }),
    counting: {
      ...countPerOperation("packet", async (guest, workload) =>
        packets(guest, await counted.reach(guest, workload), workload.generatorCpus, []),
      ),
      label: "instructions per packet with the image's rules",
      manifest: counted.manifest,
    },
  };
}

export const firewall: Suite = {
  ...curves(RULE_COUNTS),
  adapt: ({ ruleCounts = RULE_COUNTS, nat, through }) =>
    through ? ofImage(through) : nat ? translating() : curves(ruleCounts),
};

/** For a router, the target `linux` stands for each of Linux's filters. */
function prepare(settings: RunSettings, { manifest }: Image): RunSettings {
  if (manifest.variant !== "router")
    throw invalidConfig("The firewall suite needs a router. Build one from rules, or use catalog:firewall.");
  if ([settings.nat, settings.through, settings.ruleCounts].filter(Boolean).length > 1)
    throw invalidConfig("Give only one of --nat, --through and --rule-counts.");
  if ((settings.nat || settings.through) && !manifest.features?.includes("nat"))
    throw invalidConfig(
      "This router was built by an older version, which cannot be measured so. Build it again.",
    );
  if (settings.through) {
    if (settings.foreign || settings.targets.some((name) => name !== "unikernel" && name !== "linux"))
      throw invalidConfig("An image's own rules are measured only on the unikernel, beside no rules.");
    ownRules(settings.through, "filtered").manifest(manifest);
    return { ...settings, targets: ["unikernel"] };
  }
  const filters = Object.keys(FILTERS) as FilterName[];
  const targets = [...new Set(settings.targets.flatMap((name) => (name === "linux" ? filters : [name])))];
  const other = targets.find((name) => !TARGETS[name].offers.includes("routing")) ?? settings.foreign?.name;
  if (other)
    throw invalidConfig(`${other} cannot be a router. The targets are unikernel, ${filters.join(", ")}.`);
  return { ...settings, targets };
}
