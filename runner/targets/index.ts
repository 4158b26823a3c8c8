import type { TargetName } from "../../core/config.ts";
import { linux } from "./linux.ts";
import type { Target } from "./target.ts";
import { unikernel } from "./unikernel.ts";

export const TARGETS: Record<TargetName, Target> = {
  unikernel,
  linux,
};
