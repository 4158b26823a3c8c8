// A Dockerfile by itself. The user's own has its folder as context, and an upload has none.

import { basename, dirname } from "node:path";
import { readPart } from "../../client/files/content.ts";
import { filesIn, filesOf, MAX_DOCKERFILE_BYTES, readSavedText } from "../../client/files/context.ts";
import { scan } from "../../client/files/scan.ts";
import { newFolder, sizeOf } from "../../client/files/tree.ts";
import { topDockerfile } from "../../core/dockerfile.ts";
import { decodeText } from "../../core/text.ts";
import type { InputKind } from "./kind.ts";

const FROM_LINE = /^[ \t]*FROM[ \t]+(--\S+[ \t]+)?\S+([ \t]+AS[ \t]+\S+)?[ \t]*\\?$/im;
/** Any base image may copy from the context, with ONBUILD. */
const USES_CONTEXT = /^[ \t]*((COPY|ADD)\s|FROM[ \t]+(?!scratch\s)\S)|--mount/im;

export const dockerfile: InputKind = {
  matches({ path, name, start }) {
    const node = start?.length ? scan(path, undefined) : undefined;
    if (!node || sizeOf(node) > MAX_DOCKERFILE_BYTES) return false;
    const text = decodeText(readPart(node, 0, MAX_DOCKERFILE_BYTES));
    return !text.includes("\0") && (FROM_LINE.test(text) || topDockerfile([basename(name)]) !== undefined);
  },

  async load({ path, name }, { untrusted, output }) {
    const node = scan(path, undefined);
    if (!untrusted && USES_CONTEXT.test(readSavedText(node, name))) {
      return { context: filesIn(dirname(path), output), dockerfile: basename(path) };
    }
    const alone = {
      ...newFolder(),
      entries: new Map([["Dockerfile", { ...node, mode: 0o100644, mtimeNs: 0n }]]),
    };
    return { context: filesOf(alone, name), dockerfile: "Dockerfile" };
  },
};
