// The long suite has the slower programs, and runs all of them on Linux too.

import { test } from "vitest";
import { bash, entrypoint, nginx, redis } from "./applications.ts";

test.each(Object.entries({ redis, nginx, bash, entrypoint }))(
  "%s works",
  (_name, body) => body("unikernel"),
  400_000,
);
