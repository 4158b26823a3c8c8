// Dockerfiles cannot be built yet. They are recognised so that the refusal can say what to do.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { InputKind } from "./kind.ts";
import { refusal } from "./refusals.ts";

const FROM_LINE = /^\s*FROM\s+(--\S+\s+)?\S+(\s+AS\s+\S+)?\s*$/im;

export const dockerfile: InputKind = {
  matches: ({ path, start }) =>
    start ? !start.includes(0) && FROM_LINE.test(start.toString()) : existsSync(join(path, "Dockerfile")),

  async load({ name, start }) {
    throw refusal(
      name,
      `${start ? "is" : "holds"} a Dockerfile, which Unikiln cannot build yet. Build the program as a static Linux executable and use that file.`,
    );
  },
};
