/** Takes every declared setting through each way in, to show that its declaration is all that it needs. */
import { join } from "node:path";
import { Command } from "commander";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { z } from "zod";
import { conditionsOf } from "../api/store/conditions.ts";
import { scratch } from "../builder/test/fixtures.ts";
import { readConfig } from "../client/config/config-file.ts";
import { NewRun } from "../core/api.ts";
import { configJsonSchema } from "../core/config-schema.ts";
import { conditionName, isStandard, unusedSettings } from "../core/settings/effects.ts";
import {
  ALL_SETTINGS,
  BUILD_SETTINGS,
  overlay,
  RUN_SETTINGS,
  SharedSettings,
} from "../core/settings/index.ts";
import { flagsOf, notationOf, optionsOf, type Setting } from "../core/settings/setting.ts";
import { yamlKeyOf } from "../core/settings/yaml.ts";
import { EMPTY_DRAFT } from "../web/launch/draft.ts";
import { writeSetting } from "../web/launch/notations.ts";
import { readDraft } from "../web/launch/read-draft.ts";
import { register } from "./bench.ts";
import { settingsOf } from "./bench-options.ts";
import { toBuildRequest } from "./build-options.ts";

/** For the settings whose schemas do not suggest a value. */
const SAMPLES: Record<string, unknown> = {
  args: ["-v", "two words"],
  env: { A: "1.10", B: " x=y " },
  entrypoint: ["/bin/app"],
  user: "app:app",
  target: "final",
  buildArgs: { VERSION: "0755" },
  keep: ["/a", "/b c"],
  rules: "table inet filter {}\n",
  interfaces: [0, 1].map((it) => ({ name: `eth${it}`, addresses: [`10.0.${it}.1/24`], mtu: 1400 })),
  absentInterfaces: ["wg0", "veth*"],
  routes: [{ to: "default", via: "10.0.0.2" }],
  headers: { Accept: "text/html" },
  message: "CgFh",
  levels: [5, 50],
  ruleCounts: [100, 500],
  through: ["inside", "outside"],
  forms: ["epoll", "poll"],
  companions: { redis: {} },
  foreign: { name: "other", kernel: "id" },
  requests: [
    { name: "order", weight: 2, method: "PUT", path: "/a/{{seq}}", body: "1.10", status: 201 },
    { path: "/" },
  ],
  metrics: { tps: '"TPS","([0-9.]+)"' },
  better: { tps: "lower" },
  operations: "tps",
  loadBuild: "0b0f4b0e-5c0d-4f0e-8a3b-6f1d2c3b4a59",
  thresholds: { size: 2.5 },
};

function sampleOf(name: string, declared: Setting): unknown {
  const { schema } = declared;
  if (name in SAMPLES) return SAMPLES[name];
  if (schema instanceof z.ZodNumber) return schema.maxValue;
  if (schema instanceof z.ZodBoolean) return !flagsOf(declared).at(-1)?.startsWith("--no-");
  if (schema instanceof z.ZodEnum) return schema.options.at(-1);
  return schema instanceof z.ZodArray ? optionsOf(declared).slice(-2) : "/some/text";
}

function argumentsFor(declared: Setting, value: unknown): string[] {
  const flag = flagsOf(declared).at(-1)?.replace(/ .*/, "");
  if (!flag) return [];
  if (typeof value === "boolean") return [flag];
  if (typeof value !== "object" || notationOf(declared) === "commas") return [flag, String(value)];
  const items = Array.isArray(value) ? value : Object.entries(value ?? {}).map((pair) => pair.join("="));
  return items.flatMap((item) => [flag, item]);
}

function bench(): Command {
  const program = new Command().exitOverride().configureOutput({ writeErr() {} });
  register(program);
  return program.commands[0] as Command;
}

function givenBy(words: string[]): object {
  const command = bench();
  expect(command.parseOptions(words)).toEqual({ operands: [], unknown: [] });
  return { ...toBuildRequest("catalog:hello", [], command.opts()).settings, ...settingsOf(command.opts()) };
}

test("no name is both a build's and a run's, and no flag gives no setting", () => {
  expect(Object.keys(BUILD_SETTINGS).filter((name) => name in RUN_SETTINGS)).toEqual([]);
  expect(givenBy([])).toEqual({});
});

describe.each(Object.entries(ALL_SETTINGS))("%s", (name, declared) => {
  const value = sampleOf(name, declared);
  const alone = { [name]: value };
  // The settings of a load command are refused without the command, its metrics and its files.
  const needed = declared.group === "command" ? ["load", "metrics", "loadBuild"] : [];
  const given = {
    ...Object.fromEntries(needed.map((it) => [it, sampleOf(it, ALL_SETTINGS[it] as Setting)])),
    ...alone,
  };
  const split = (values: object) => (name in BUILD_SETTINGS ? [values, {}] : [{}, values]);

  test("arrives the same by the API, its flag, unikiln.yaml and the form", () => {
    const [build, run] = split(given);
    const request = { build: { input: { catalog: "hello" }, settings: build }, settings: run };
    expect(NewRun.parse(request)).toEqual(request);

    const words = Object.entries(given).flatMap(([it, sample]) =>
      argumentsFor(ALL_SETTINGS[it] as Setting, sample),
    );
    if (declared.flag) expect(givenBy(words)).toMatchObject(alone);
    const known = bench().options.map(({ long }) => long);
    expect(known).toEqual(expect.arrayContaining(declared.relatedFlags ?? []));

    const key = yamlKeyOf(name, declared);
    const files = { "unikiln.yaml": stringify({ [key ?? name]: name === "rules" ? "rules" : value }) };
    const read = () => readConfig(join(scratch({ ...files, rules: String(SAMPLES.rules) }), "unikiln.yaml"));
    if (key) {
      expect([read().settings, read().run]).toEqual([build, run]);
      expect(configJsonSchema()).toMatchObject({ properties: { [key]: { description: declared.help } } });
    } else expect(read).toThrow("is not a known key");

    const source = { name: "hello", input: { catalog: "hello" } };
    const text = notationOf(declared) === "structure" ? {} : { [name]: writeSetting(declared, value) };
    const values = { ...given, ...(name in text && { [name]: undefined }) };
    const { plan } = readDraft({ ...EMPTY_DRAFT, source, text, values });
    expect([plan?.build, plan?.run]).toEqual([build, run]);
  });

  test("has the effects that it declares", () => {
    const [build, run] = split(alone);
    const condition = declared.condition ? { [conditionName(name, declared)]: value } : {};
    expect(conditionsOf({ settings: build }, run)).toEqual(condition);
    const suite = declared.suites?.[0] ?? "http";
    expect(isStandard(run, { suite, serves: true })).toBe(declared.ranked);
    expect(unusedSettings(suite, run)).toEqual([]);
    expect(unusedSettings("stream", run)).toEqual(declared.suites ? [name] : []);
    expect(SharedSettings.parse(alone)[name]).toEqual(declared.shared && value);
  });
});

test("the released settings make the series that are stored", () => {
  const samples = Object.entries(ALL_SETTINGS).map(([name, declared]) => [name, sampleOf(name, declared)]);
  const conditions = Object.keys(conditionsOf({ settings: {} }, Object.fromEntries(samples)));
  const stored = `args env entrypoint dockerfile stage path method headers body connections durationSeconds
    warmUpSeconds rate levels keepAlive ruleCounts forms companions memoryMib`.split(/\s+/);
  const others =
    `workdir user programPath cpus network buildArgs slim keep cache rules interfaces routes suite hypervisor
    targets foreign pairs profile timeoutSeconds port protocol readyPath status expect allowDifference`.split(
      /\s+/,
    );
  expect(conditions).toEqual(expect.arrayContaining(stored));
  expect(conditions.filter((name) => others.includes(name))).toEqual([]);
});

test("a value that changes nothing is no condition, and is ranked", () => {
  const usual = { path: "/", method: "GET", status: 200, headers: {}, measure: "time" } as const;
  expect(
    conditionsOf({ settings: { args: [], dockerfile: "Dockerfile" } }, { ...usual, memoryMib: 512 }),
  ).toEqual({});
  expect(conditionsOf({ settings: {} }, { method: "POST", body: "a" })).toEqual({ body: "a" });
  expect(isStandard(usual, { suite: "http", serves: true })).toBe(true);
  expect(isStandard({ path: "/bulk" }, { suite: "http-bulk", serves: true, standardPath: "/bulk" })).toBe(
    true,
  );
  expect(isStandard({ path: "/a", connections: 5 }, { suite: "run", serves: false })).toBe(true);
});

test("a mix and a single request replace each other from layer to layer", () => {
  const requests = [{ path: "/a" }, { path: "/b" }];
  expect(overlay([{ path: "/", expect: "Hello", port: 80 }, { requests }])).toEqual({ port: 80, requests });
  expect(overlay([{ requests }, { path: "/c" }])).toEqual({ path: "/c" });
  expect(overlay([{ requests }, { status: 200 }])).toEqual({ requests, status: 200 });
});

test.each([
  ["--load x", "--load must go with a metric"],
  ["--metric a=1", "--metric must go with a load command"],
  ["--load x --metric a=1 --suite http", "must not go with the http suite"],
  ["--load x --metric a=1 --better b=lower", '"b" is none'],
  ["--load x --metric a=1 --operations b", '"b" is none'],
  ["--load x --metric a=1 --better a=less", "one of higher, lower"],
  ["--load x --metric a=(", "regular expression in JavaScript's syntax (unterminated group)"],
  ["--load-from x", "--load-from must go with a load command"],
])("%s is refused", (line, words) => {
  expect(() => givenBy(line.split(" "))).toThrow(words);
});
