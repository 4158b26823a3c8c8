// What happens to a packet at each hook, in Linux's order, and the checks of what may be done where.

import type { Family } from "../../core/router/address.ts";
import type { Machine } from "./machine.ts";
import { quoted } from "./report.ts";
import {
  type Chain,
  canMatch,
  FIELD_ORDER,
  type Field,
  fieldsOf,
  type HookName,
  type Rule,
  type Translation,
  withCases,
} from "./rules.ts";

export type Stage = { families: Family[] } & (
  | { kind: "filter"; chain: Chain }
  | { kind: "track" }
  /** The chains are asked about a flow's first packet, until one of them translates it. */
  | { kind: "translate"; chains: Chain[] }
);

/** Linux joins fragments, tracks connections, and translates destinations and sources at these priorities. */
const [REASSEMBLY, TRACKING, DESTINATION_NAT, SOURCE_NAT] = [-400, -200, -100, 100];
/** As in nftables. */
const MAX_DEPTH = 16;
const FLOW_FIELDS: Field[] = [
  "state",
  ...FIELD_ORDER.slice(FIELD_ORDER.indexOf("hasFlow"), FIELD_ORDER.indexOf("sourceType")),
];
const TRANSLATION_HOOKS: Record<Translation["type"], HookName[]> = {
  snat: ["postrouting", "input"],
  masquerade: ["postrouting"],
  dnat: ["prerouting", "output"],
  redirect: ["prerouting", "output"],
};

/** The fields that a rule reads or writes. */
export function fieldsUsed({ match, steps }: Rule): Field[] {
  const ofSteps = steps.flatMap((step): Field[] => {
    if (step.kind === "bits") return [step.field];
    if (step.kind === "mark") return [step.to, step.from];
    return "key" in step ? step.key.map(({ field }) => field) : [];
  });
  return [...fieldsOf(match), ...ofSteps];
}

function needsTracking(rule: Rule): boolean {
  return (
    rule.action.kind === "translate" ||
    rule.steps.some((step) => step.kind === "meter" && step.connections) ||
    fieldsUsed(rule).some((field) => FLOW_FIELDS.includes(field))
  );
}

function familiesIn(chains: Chain[]): Family[] {
  return [...new Set(chains.flatMap(({ families }) => families))];
}

/** As on Linux, a family's connections are tracked once any of its rules needs that. */
export function trackedFamilies(chains: Chain[]): Family[] {
  return familiesIn(chains.filter(({ rules }) => withCases(rules).some(needsTracking)));
}

export function stagesOf(hook: HookName, chains: Chain[], tracked: Family[]): Stage[] {
  // Of two chains with one priority, Linux runs the later first.
  const bases = chains
    .filter((chain) => chain.hook?.name === hook && (chain.rules.length > 0 || chain.hook.policy === "drop"))
    .reverse()
    .sort((a, b) => (a.hook?.priority ?? 0) - (b.hook?.priority ?? 0));
  const stages: [number, Stage][] = bases.flatMap((chain): [number, Stage][] =>
    chain.hook?.type === "filter"
      ? [[chain.hook.priority, { kind: "filter", chain, families: chain.families }]]
      : [],
  );
  const isFirstHook = hook === "prerouting" || hook === "output";
  if (isFirstHook && tracked.length > 0) stages.push([TRACKING, { kind: "track", families: tracked }]);
  const families = familiesIn(chains.filter((it) => it.hook?.type === "nat" && it.rules.length > 0)).filter(
    (it) => tracked.includes(it),
  );
  if (hook !== "forward" && families.length > 0) {
    const translating = bases.filter((chain) => chain.hook?.type === "nat");
    stages.push([
      isFirstHook ? DESTINATION_NAT : SOURCE_NAT,
      { kind: "translate", chains: translating, families },
    ]);
  }
  return stages.sort(([a], [b]) => a - b).map(([, stage]) => stage);
}

function faultOf({ action, match }: Rule, base: Chain, { isRouter }: Machine): string | undefined {
  if (action.kind !== "translate" || !base.hook) return undefined;
  const hooks = TRANSLATION_HOOKS[action.type];
  if (base.hook.type !== "nat" || !hooks.includes(base.hook.name))
    return `${action.type} works only in a NAT chain on the hook ${hooks.join(" or ")}.`;
  if (!isRouter && (action.type !== "redirect" || base.hook.name !== "prerouting"))
    return "a program's image forwards nothing, so its only NAT is a redirect of what comes in.";
  if (action.ports && match.protocol?.some(([low, high]) => low === 132n && high === 132n))
    return "the ports of SCTP cannot be translated.";
  return undefined;
}

/** Follows every jump from the hooks. Refuses loops, and what cannot be done at the hook that leads to it. */
export function checkChains(chains: Chain[], tracked: Family[], machine: Machine): void {
  const { report } = machine;
  const reached = new Set<Chain>();
  for (const base of chains.filter(({ hook }) => hook)) {
    const deepest = new Map<Chain, number>();
    const follow = (chain: Chain, depth: number): void => {
      if ((deepest.get(chain) ?? -1) >= depth) return;
      deepest.set(chain, depth);
      reached.add(chain);
      for (const rule of withCases(chain.rules.filter(canMatch))) {
        const fault = faultOf(rule, base, machine);
        if (fault) report.refuse(rule.line, fault);
        if (!("chain" in rule.action)) continue;
        if (depth + 1 < MAX_DEPTH) follow(rule.action.chain, depth + 1);
        else report.refuse(rule.line, `jumps from here form a loop, or go over ${MAX_DEPTH} chains deep.`);
      }
    };
    follow(base, 0);
    const { name, type, priority = 0 } = base.hook ?? {};
    const [rule, isTracked] = [base.rules[0], base.families.some((it) => tracked.includes(it))];
    if (rule && name === "prerouting" && priority <= REASSEMBLY && isTracked)
      report.refuse(base.line, `with connection tracking, a chain's priority must be above ${REASSEMBLY}.`);
    if (rule && type === "nat" && !isTracked)
      report.note(
        rule.line,
        "nothing translates or tracks a connection, so, as on Linux, this chain sees no packet.",
      );
    if (rule && name === "forward" && !machine.isRouter)
      report.note(rule.line, "a program's image forwards nothing, so this chain sees no packet.");
  }
  for (const { name, line, rules } of chains.filter((chain) => !reached.has(chain)))
    if (rules.length > 0) report.note(line, `no packet can reach the chain ${quoted(name)}.`);
}
