import type { Command } from "commander";
import { cacheFolder, forgetOwner } from "../builder/index.ts";
import { note } from "../client/terminal.ts";

export function register(program: Command): void {
  program
    .command("prune")
    .description("delete the cache of `build` and `bench`")
    .action(async () => {
      await forgetOwner();
      note(`Deleted ${cacheFolder()}.`);
    });
}
