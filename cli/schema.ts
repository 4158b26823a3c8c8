import type { Command } from "commander";
import { configJsonSchema } from "../core/config-schema.ts";
import { printJson } from "../client/terminal.ts";

export function register(program: Command): void {
  program
    .command("schema")
    .description("print the JSON Schema of unikiln.yaml")
    .action(() => printJson(configJsonSchema()));
}
