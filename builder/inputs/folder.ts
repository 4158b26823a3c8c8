// A folder whose unikiln.yaml names the program.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { UnikilnError } from "../../core/errors.ts";
import { CONFIG_NAME, readConfig } from "../config-file.ts";
import { examine } from "./candidate.ts";
import { elf } from "./elf.ts";
import type { InputKind } from "./kind.ts";
import { refuseUnknown } from "./refusals.ts";
import { script } from "./script.ts";

export const folder: InputKind = {
  matches: ({ path, start }) => !start && existsSync(join(path, CONFIG_NAME)),

  async load({ path }) {
    const configPath = join(path, CONFIG_NAME);
    const config = readConfig(configPath);
    if (!config.program) {
      throw new UnikilnError(
        "invalid_config",
        `${configPath} names no program. Add a line such as "program: server".`,
      );
    }
    const candidate = examine(config.program);
    const kind = [elf, script].find(({ matches }) => matches(candidate));
    if (!kind) throw refuseUnknown(candidate);
    return { ...(await kind.load(candidate)), config };
  },
};
