/** What Unikiln can measure besides the default. The home page and a run's page offer each as a button. */
import type { ResultSummary, Run } from "../../core/api.ts";
import { COUNT_METRIC } from "../../core/result.ts";
import { RUN_SETTINGS } from "../../core/settings/index.ts";
import { SUITE_FACTS, SuiteName } from "../../core/suites.ts";
import type { Draft } from "./draft.ts";

export interface Offer {
  /** The setting that it changes. */
  field: keyof typeof RUN_SETTINGS;
  label: string;
  apply(draft: Draft): Partial<Draft>;
  /** Whether a run of the same program could add it to this result. */
  isMissingFrom(result: ResultSummary, run: Run): boolean;
}

const typing = (field: string, typed: string) => (draft: Draft) => ({
  text: { ...draft.text, [field]: typed },
});

export const OFFERS: Offer[] = [
  {
    field: "measure",
    label: "Count instructions: program and kernel",
    apply({ text, values }) {
      const suite = SuiteName.safeParse(text.suite ?? values.suite).data;
      const automatic = suite && SUITE_FACTS[suite].isUncounted && { suite: "" };
      return { text: { ...text, ...automatic, measure: "instructions" } };
    },
    isMissingFrom: ({ suite, metrics }) =>
      !SUITE_FACTS[suite].isUncounted && metrics.every(({ name }) => name !== COUNT_METRIC),
  },
  {
    field: "requests",
    label: "Send a mix of requests",
    apply: ({ requests }) => ({ requests: requests?.length ? requests : [{ key: "first", text: {} }] }),
    isMissingFrom: ({ suite, request }) => Boolean(request && RUN_SETTINGS.requests.suites?.includes(suite)),
  },
  {
    field: "profile",
    label: "Draw flame graphs",
    apply: typing("profile", "true"),
    isMissingFrom: ({ suite, profile }) => suite !== "firewall" && !profile,
  },
  {
    field: "volume",
    label: "Keep its data on a volume",
    apply: (draft) => typing("volume", draft.text.volume || `${draft.values.volume ?? "/data"}`)(draft),
    isMissingFrom: ({ suite }, { conditions }) =>
      !["firewall", "disk"].includes(suite) && !conditions?.volume,
  },
  {
    field: "suite",
    label: "Time a restore from a snapshot",
    apply: (draft) => ({ text: { ...draft.text, suite: "restore", measure: "" } }),
    isMissingFrom: ({ suite, port }) =>
      port !== undefined && !["restore", "command", "firewall"].includes(suite),
  },
];
