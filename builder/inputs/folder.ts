// A folder: one whose unikiln.yaml names the program, an OCI layout, or a Dockerfile's context.

import { join } from "node:path";
import { CONFIG_NAME, readConfig } from "../../client/config/config-file.ts";
import { filesIn } from "../../client/files/context.ts";
import { examine } from "./candidate.ts";
import type { InputKind } from "./kind.ts";
import { program } from "./program.ts";
import { refuseUnknown } from "./refusals.ts";

export const folder: InputKind = {
  matches: ({ start }) => !start,

  async load({ path, name }, workspace) {
    const files = filesIn(path, workspace.output, name);
    if (files.file("oci-layout")) return { saved: files.tree(() => false), label: name };
    const config = files.file(CONFIG_NAME) && readConfig(join(path, CONFIG_NAME));
    if (!config?.program) return { context: files, config };
    const candidate = examine(config.program);
    if (!program.matches(candidate)) throw refuseUnknown(candidate);
    return { ...(await program.load(candidate, workspace)), config };
  },
};
