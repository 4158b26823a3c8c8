// Rules in an image: a router's, or those that guard a program.

import { withinTimeLimit } from "../client/files/time-limit.ts";
import { newFolder } from "../client/files/tree.ts";
import type { BuildSettings } from "../core/config.ts";
import { invalidConfig } from "../core/errors.ts";
import { featuresOf, type Manifest } from "../core/image.ts";
import { DEFAULT_INTERFACES, type Topology } from "../core/router/topology.ts";
import { compileRules } from "../formats/firewall/compile.ts";
import type { Blueprint } from "./image.ts";
import type { RunDefaults } from "./types.ts";
import type { Workspace } from "./workspace.ts";

function compile(
  rules: string,
  topology: Topology | undefined,
  { interfaces, absentInterfaces = [] }: BuildSettings,
  { log, untrusted }: Workspace,
): string {
  // A router with the default interfaces is for trying rules out. In any other image, a name may be a costly slip.
  const mayLack = (name: string): boolean =>
    (!!topology && !interfaces) ||
    absentInterfaces.some((it) => (it.endsWith("*") ? name.startsWith(it.slice(0, -1)) : it === name));
  const work = () => compileRules(rules, topology, mayLack);
  const remedy =
    "Use fewer rules or addresses, or build the image with `unikiln build`, which has no such limit";
  const { program, ruleCount, diagramCount, families, notes } = untrusted
    ? withinTimeLimit("Compiling the rules", remedy, work)
    : work();
  log(`Compiled ${ruleCount} rules. The most decision diagrams that a chain needs is ${diagramCount}.`);
  for (const family of [4, 6] as const) {
    if (!families.includes(family)) log(`No rule is for IPv${family}, so all of it passes.`);
  }
  for (const note of notes) log(note);
  return program;
}

export function planRouter(
  rules: string,
  settings: BuildSettings,
  run: RunDefaults,
  workspace: Workspace,
): Blueprint {
  const { interfaces = DEFAULT_INTERFACES, routes = [] } = settings;
  if (settings.args.length > 0 || settings.cpus > 1 || settings.slim || settings.network === false) {
    throw invalidConfig("A router has no program, and one CPU. Leave out args, cpus, slim and network.");
  }
  workspace.log(
    `The router's interfaces: ${interfaces.map((it) => `${it.name} (${it.addresses.join(", ")})`).join(", ")}.`,
  );
  const firewall = compile(rules, { interfaces, routes }, settings, workspace);
  const nobody = { program: "/", args: [], env: {}, workdir: "/", uid: 0, gid: 0 };
  return {
    root: newFolder(),
    manifest: { ...nobody, cpus: 1, variant: "router", features: featuresOf("router"), firewall },
    run,
  };
}

/** What a program's manifest gains from its settings. Only the full kernel can run rules. */
export function inputRules(settings: BuildSettings, workspace: Workspace): Partial<Manifest> {
  if (settings.interfaces || settings.routes) {
    throw invalidConfig(
      "Only a router has interfaces and routes, and it has rules but no program. Leave them out.",
    );
  }
  if (settings.rules === undefined) return {};
  if (settings.network === false) throw invalidConfig("Rules need the network. Leave out one or the other.");
  return { variant: "full", firewall: compile(settings.rules, undefined, settings, workspace) };
}
