// The long suite has the slower programs, and runs all of them on Linux too.

import { test } from "vitest";
import { bash, nginx, redis } from "./applications.ts";

test.each(Object.entries({ redis, nginx, bash }))("%s works", (_name, body) => body("unikernel"), 400_000);
