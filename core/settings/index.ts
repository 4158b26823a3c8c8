/** The tables of all settings, and the schemas that are made of them. A name is in only one table. */
import { z } from "zod";
import { DOCKERFILE, PROGRAM, ROUTER } from "./build.ts";
import { COMMAND } from "./command.ts";
import { GATE } from "./gate.ts";
import { LOAD } from "./load.ts";
import { REQUEST } from "./request.ts";
import { MACHINE, RUN } from "./run.ts";
import type { Setting, Table } from "./setting.ts";
import { TARGETS } from "./targets.ts";

export const BUILD_SETTINGS = { ...PROGRAM, ...DOCKERFILE, ...ROUTER };
export const RUN_SETTINGS = { ...RUN, ...REQUEST, ...LOAD, ...COMMAND, ...MACHINE, ...TARGETS, ...GATE };
export const ALL_SETTINGS: Table = { ...BUILD_SETTINGS, ...RUN_SETTINGS };

type Optional<Of extends Table> = { [Name in keyof Of]: z.ZodOptional<Of[Name]["schema"]> };
type Filled<Of extends Table> = {
  [Name in keyof Of]: Of[Name] extends { default: unknown }
    ? z.ZodDefault<Of[Name]["schema"]>
    : z.ZodOptional<Of[Name]["schema"]>;
};

/** A setting's field in an object, with its default if it has one. */
export function fieldOf({ schema, default: value }: Pick<Setting, "schema" | "default">): z.ZodType {
  return value === undefined ? schema.optional() : schema.default(value);
}

function shapeOf(table: Table, field: (declared: Setting) => z.ZodType): Record<string, z.ZodType> {
  return Object.fromEntries(Object.entries(table).map(([name, it]) => [name, field(it).describe(it.help)]));
}

function withDefaults<Of extends Table>(table: Of) {
  return z.strictObject(shapeOf(table, fieldOf) as Filled<Of>);
}

function withoutDefaults<Of extends Table>(table: Of) {
  return z.strictObject(shapeOf(table, ({ schema }) => schema.optional()) as Optional<Of>);
}

/** What goes into an image besides its files. */
export const BuildSettings = withDefaults(BUILD_SETTINGS);
export type BuildSettings = z.infer<typeof BuildSettings>;

/** How an image is benchmarked. What is left out is found by a trial boot, or takes the standard value. */
export const RunSettings = withDefaults(RUN_SETTINGS);
export type RunSettings = z.infer<typeof RunSettings>;

/** The same settings with no defaults filled in, so that what is left out can come from the input. */
export const BuildOverrides = withoutDefaults(BUILD_SETTINGS);
export type BuildOverrides = z.infer<typeof BuildOverrides>;
export const RunOverrides = withoutDefaults(RUN_SETTINGS);
export type RunOverrides = z.infer<typeof RunOverrides>;

/** What strangers may see of a run's settings and its build's. Parsing drops every other. */
export const SharedSettings = z.object(
  shapeOf(Object.fromEntries(Object.entries(ALL_SETTINGS).filter(([, it]) => it.shared)), fieldOf),
);

/** A later layer's value replaces an earlier one's, unless the setting accumulates. */
export function overlay<Values extends object>(layers: Values[]): Values {
  const merged: Record<string, unknown> = {};
  for (const layer of layers) {
    const stated = Object.entries(layer).filter(([, value]) => value !== undefined);
    for (const name of stated.flatMap(([name]) => ALL_SETTINGS[name]?.replaces ?? [])) delete merged[name];
    for (const [name, value] of stated) {
      const earlier = ALL_SETTINGS[name]?.accumulates ? merged[name] : undefined;
      if (earlier === undefined) merged[name] = value;
      else merged[name] = Array.isArray(earlier) ? [...earlier, ...value] : { ...earlier, ...value };
    }
  }
  return merged as Values;
}
