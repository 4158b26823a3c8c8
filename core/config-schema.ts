/** The JSON Schema of unikiln.yaml, for editors. client/config/config-file.ts is what reads the file. */
import { z } from "zod";
import { fieldOf } from "./settings/index.ts";
import { YAML_SETTINGS } from "./settings/yaml.ts";

const settings = YAML_SETTINGS.map(({ key, declared }) => {
  const schema = (declared.yaml || undefined)?.schema ?? declared.schema;
  return [key, fieldOf({ ...declared, schema }).describe(declared.help)] as const;
});

const ConfigFile = z.strictObject({
  description: z.string().optional().describe("What lists say about it."),
  program: z
    .string()
    .optional()
    .describe("The program or script, relative to this file. Without it, the Dockerfile is built."),
  files: z
    .array(z.string().regex(/^\/|:\//))
    .optional()
    .describe("Extra files and folders, each as HOST:GUEST, or as one absolute path for both."),
  ...Object.fromEntries(settings),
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
      else if (jsonSchema.type === "number")
        Object.assign(jsonSchema, { type: ["number", "string"], pattern: "^\\d+(\\.\\d+)? ?%?$" });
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
  return { ...schema, title: "unikiln.yaml" };
}
