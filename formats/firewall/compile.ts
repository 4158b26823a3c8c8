// Rules and routes as the 32-bit words that kernel/firewall/src/rules/program.rs reads. That file gives the layout.

import type { Family } from "../../core/router/address.ts";
import { prefixOf, routeTable, type Topology } from "../../core/router/topology.ts";
import { checkChains, type Stage, stagesOf, trackedFamilies } from "./hooks.ts";
import { isIptables, parseIptables } from "./iptables.ts";
import type { Machine } from "./machine.ts";
import { parseNftables } from "./nftables.ts";
import { Report } from "./report.ts";
import { type Chain, type HookName, OPTIONAL_PARTS, offsetOf } from "./rules.ts";
import {
  FORMAT,
  familyBits,
  HEADER_WORDS,
  prefixWords,
  TRACK_STAGE,
  TRANSLATE_STAGE,
  WordList,
} from "./words.ts";
import { ACTIONS, Writer } from "./writer.ts";

export interface CompiledRules {
  /** Base64, for the manifest. */
  program: string;
  ruleCount: number;
  /** The most diagrams that any chain needed. */
  diagramCount: number;
  /** Those that have a chain on some hook. */
  families: Family[];
  /** Each says why a rule does less than its owner may think. */
  notes: string[];
}

function writeStages(stages: Stage[], writer: Writer, out: WordList): number {
  const base = (chain: Chain): number[] => [
    writer.chain(chain).at,
    familyBits(chain.families),
    ACTIONS.indexOf(chain.hook?.policy ?? "accept"),
  ];
  return out.list(
    stages.map((stage) => {
      if (stage.kind === "filter") return base(stage.chain);
      const families = familyBits(stage.families);
      return stage.kind === "track"
        ? [0, families, TRACK_STAGE]
        : [out.list(stage.chains.map(base)), families, TRANSLATE_STAGE];
    }),
  );
}

/** The lists of interfaces, of routes, and of VLANs. */
function writeTopology(topology: Topology | undefined, out: WordList): number[] {
  const all = topology?.interfaces ?? [];
  const interfaces = all.map(({ addresses, mac, mtu, vlan }) => {
    const hex = mac?.replaceAll(":", "") ?? "000000000000";
    const halves = [hex.slice(0, 6), hex.slice(6)].map((half) => Number.parseInt(half, 16));
    const inherited = all.find(({ name }) => name === vlan?.parent)?.mtu;
    return [...halves, mtu ?? inherited ?? 1500, out.list(addresses.map((it) => prefixWords(prefixOf(it))))];
  });
  const routes = (topology ? routeTable(topology) : []).map(({ to, port, via }) => [
    ...prefixWords(to),
    ...(via ? prefixWords(via) : Array(5).fill(0)),
    port,
  ]);
  const vlans = all.map(({ vlan }) =>
    vlan ? [vlan.id, all.findIndex(({ name }) => name === vlan.parent)] : [0, 0],
  );
  return [out.list(interfaces), out.list(routes), out.list(vlans)];
}

function write(
  chains: Chain[],
  tracked: Family[],
  machine: Machine,
  topology: Topology | undefined,
): Pick<CompiledRules, "program" | "diagramCount"> {
  const out = new WordList(HEADER_WORDS);
  const writer = new Writer(out);
  const hook = (name: HookName): number => writeStages(stagesOf(name, chains, tracked), writer, out);
  const [input, forward, output] = [hook("input"), hook("forward"), hook("output")];
  const [prerouting, postrouting] = [hook("prerouting"), hook("postrouting")];
  const [interfaces = 0, routes = 0, vlans = 0] = writeTopology(topology, out);
  const places = [...writer.counters.keys()].map(machine.report.placeOf);
  const files = new Map(
    [...new Set(places.map(({ file }) => file))].map((file) => [file, out.text(file ?? "")]),
  );
  const meters = [...writer.meters.keys()].map(({ size, stamps, initial }) => [
    size,
    stamps,
    out.list(initial.map(({ key, timeoutMs }) => [out.list(key.map((byte) => [byte])), timeoutMs])),
  ]);
  const parts = [...writer.fields].map((field) =>
    OPTIONAL_PARTS.findLastIndex((it) => offsetOf(it) <= offsetOf(field)),
  );
  out.setHeader({
    ...{ input, forward, output, prerouting, postrouting, interfaces, routes, vlans },
    format: FORMAT,
    trackedFamilies: familyBits(tracked),
    keyParts: parts.reduce((bits, part) => (part < 0 ? bits : bits | (1 << part)), 0),
    bucketCount: writer.buckets.size,
    meters: out.list(meters),
    interfaceNames: out.list(machine.interfaces.map((name) => [out.text(name)])),
    counterLines: out.list(places.map(({ line }) => [line])),
    counterFiles: out.list(places.map(({ file }) => [files.get(file) ?? 0])),
  });
  return { program: out.base64(), diagramCount: writer.diagramCount };
}

/**
 * Without a topology, the rules guard a program's one interface, `eth0`. `mayLack` says which other interfaces they
 * may name. Throws with every line that it refuses.
 */
export function compileRules(
  source: string,
  topology?: Topology,
  mayLack: Machine["mayLack"] = () => false,
): CompiledRules {
  const text = source.replace(/^\uFEFF/, "");
  const interfaces = topology?.interfaces.map(({ name }) => name) ?? ["eth0"];
  const machine: Machine = { interfaces, mayLack, isRouter: !!topology, report: new Report(text) };
  const chains = (isIptables(text) ? parseIptables : parseNftables)(text, machine);
  const tracked = trackedFamilies(chains);
  checkChains(chains, tracked, machine);
  machine.report.throwIfRefused();
  return {
    ...write(chains, tracked, machine, topology),
    ruleCount: chains.reduce((sum, { rules }) => sum + rules.length, 0),
    families: [...new Set(chains.flatMap(({ hook, families }) => (hook ? families : [])))],
    notes: machine.report.notes,
  };
}
