// A folder: one whose unikiln.yaml names the program, an OCI layout, or a Dockerfile's context.

import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { CONFIG_NAME, readConfig } from "../config-file.ts";
import type { Files } from "../container/context.ts";
import { reading } from "../file-error.ts";
import { fileIdentity, scan } from "../scan.ts";
import type { Folder } from "../tree.ts";
import { examine } from "./candidate.ts";
import type { InputKind } from "./kind.ts";
import { program } from "./program.ts";
import { refuseUnknown } from "./refusals.ts";

export function filesIn(folder: string, output: string, label: string = folder): Files {
  return {
    label,
    file(name) {
      const path = join(folder, name);
      return existsSync(path) && statSync(path).isFile() ? scan(path, undefined) : undefined;
    },
    topNames: () => reading(folder, () => readdirSync(folder)),
    tree: (prune) => scan(folder, fileIdentity(output), prune) as Folder,
  };
}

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
