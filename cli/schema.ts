import type { Command } from "commander";
import { printJson } from "../client/terminal.ts";
import { configJsonSchema } from "../core/config-schema.ts";

export function register(program: Command): void {
  program
    .command("schema")
    .description("print the JSON Schema of unikiln.yaml")
    .action(() => printJson(configJsonSchema()));
}
