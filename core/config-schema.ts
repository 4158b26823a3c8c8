/** The JSON Schema of unikiln.yaml, for editors. builder/config-file.ts is what reads the file. */
import { z } from "zod";
import { BuildSettings, RunSettings } from "./config.ts";

const DESCRIPTIONS: Record<string, string> = {
  description: "What lists say about it.",
  program: "The program or script, relative to this file. Without it, the Dockerfile is built.",
  files: "Extra files and folders, each as HOST:GUEST, or as one absolute path for both.",
  args: "The arguments that follow the program's name. They replace CMD.",
  env: "Environment variables.",
  workdir: "The working folder.",
  user: "USER or USER:GROUP, as names or numbers.",
  programPath: "Where a bare program goes in the image.",
  cpus: "The number of vCPUs.",
  network: "false picks the kernel that has no network stack.",
  dockerfile: "The Dockerfile's path in its context.",
  target: "The stage to build.",
  buildArgs: "Values for the Dockerfile's ARG lines.",
  entrypoint: "Replaces ENTRYPOINT, and drops CMD.",
  slim: "Leave out the system files and packages that the program has no use for.",
  keep: "Files and folders that slimming keeps as well. * stands for part of a name.",
  cache: "false pulls base images and runs every step again.",
  port: "The port to benchmark.",
  path: "The URL path to benchmark.",
  suite: "What a benchmark measures.",
  protocol: "What the program speaks on its port.",
  readyPath: "Asked with GET until it answers, before the first request.",
  method: "The request's method.",
  headers: "The request's headers.",
  body: "The request's body.",
  status: "The only good status.",
  expect: "Text that every reply must hold.",
  allowDifference: "true gives a verdict even though the program answers differently on the targets.",
  connections: "How many connections the load keeps open.",
  durationSeconds: "How long each sample's load lasts.",
  warmUpSeconds:
    "How long each sample is loaded before it is measured. By default, until its rate is steady.",
  rate: "Requests a second, whatever the server's speed.",
  forms: "Values for the program's variable FORM.",
  companions: "Servers to start beside the guest.",
  memory: "The guest's memory in a benchmark, such as 512M or 1GiB.",
};

const Companion = z.enum(["postgres", "redis"]);

const ConfigFile = z.strictObject({
  description: z.string().optional(),
  program: z.string().optional(),
  files: z.array(z.string().regex(/^\/|:\//)).optional(),
  ...BuildSettings.shape,
  ...RunSettings.pick({
    suite: true,
    protocol: true,
    port: true,
    readyPath: true,
    path: true,
    method: true,
    headers: true,
    body: true,
    status: true,
    expect: true,
    allowDifference: true,
    connections: true,
    durationSeconds: true,
    warmUpSeconds: true,
    rate: true,
    forms: true,
  }).shape,
  companions: z
    .union([
      z.array(Companion),
      z.partialRecord(Companion, z.strictObject({ seed: z.string().optional() }).nullable()),
    ])
    .optional(),
  memory: z.union([z.int().min(2), z.string().regex(/^\d+(\.\d+)? ?([MmGg][Ii]?[Bb]?)?$/)]).optional(),
});

export function configJsonSchema(): Record<string, unknown> {
  const schema = z.toJSONSchema(ConfigFile, {
    io: "input",
    target: "draft-7",
    // The reader takes each value as the text that was typed, so quotes make no difference to it.
    override({ jsonSchema, path }) {
      if (path.includes("anyOf") || path.includes("propertyNames")) return;
      if (jsonSchema.type === "integer")
        Object.assign(jsonSchema, { type: ["integer", "string"], pattern: "^\\d+$" });
      else if (
        jsonSchema.type === "string" &&
        !jsonSchema.enum &&
        !/^\^\\?\//.test(jsonSchema.pattern ?? "") &&
        !jsonSchema.allOf
      ) {
        Object.assign(jsonSchema, { type: ["string", "number", "boolean", "null"] });
      }
    },
  });
  const properties = Object.entries(schema.properties ?? {}).map(([key, field]) => [
    key,
    { description: DESCRIPTIONS[key], ...(field as object) },
  ]);
  return { ...schema, title: "unikiln.yaml", properties: Object.fromEntries(properties) };
}
