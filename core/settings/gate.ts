/** The settings that say how much worse a build may be than its base. */
import { z } from "zod";
import { fromText, scalarText, writtenAs } from "./from-text.ts";
import { setting } from "./setting.ts";
import { MetricName } from "./values.ts";

const inRange = (): z.ZodNumber =>
  z.number().min(0, "must be from 0 to 1000").max(1000, "must be from 0 to 1000");

/** As text it may end in `%`. */
const Percent = writtenAs(
  inRange(),
  scalarText.transform((typed): unknown => typed.replace(/ ?%$/, "")).pipe(fromText({ schema: inRange() })),
);

export const GATE = {
  threshold: setting({
    schema: Percent,
    whenAbsent: "5",
    group: "gate",
    label: "Threshold",
    unit: "%",
    help: "How much worse a metric may get before a gate fails.",
    flag: "--threshold <percent>",
    form: false,
    condition: false,
    ranked: true,
  }),
  thresholds: setting({
    schema: z
      .record(MetricName, Percent)
      .refine((all) => Object.keys(all).length <= 32, "must have at most 32 items"),
    group: "gate",
    label: "Thresholds",
    help: "A threshold for each metric that a gate checks, by name.",
    details: "Such as `{instructions: 1%, time: 10%, size: 2%, memory: 5%}`.",
    example: "{instructions: 1%, size: 2%}",
    form: false,
    condition: false,
    ranked: true,
  }),
};
