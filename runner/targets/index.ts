import type { TargetName } from "../../core/config.ts";
import { container, native } from "./hosted.ts";
import { linux } from "./linux.ts";
import { linuxTuned } from "./linux-tuned.ts";
import type { Target } from "./target.ts";
import { unikernel } from "./unikernel.ts";

export const TARGETS: Record<TargetName, Target> = {
  unikernel,
  linux,
  "linux-tuned": linuxTuned,
  "linux-twin": linux,
  native,
  container,
};
