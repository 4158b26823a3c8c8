/** History's filters. Each is a parameter of the page's address, and of the API's list of runs. */
import type { ReactNode } from "react";
import { RunQuery, type State } from "../../core/api.ts";
import { HYPERVISOR_FACTS } from "../../core/hypervisors.ts";
import { choicesOf } from "../../core/settings/values.ts";
import { SUITE_FACTS } from "../../core/suites.ts";
import { useProjectChoices } from "../lib/address.ts";
import { Fields, Select } from "../ui/form.tsx";
import { TypedChoice } from "../ui/typed-choice.tsx";

const STATES: Record<State, string> = {
  succeeded: "Measured",
  failed: "Failed",
  cancelled: "Cancelled",
  waiting: "Waiting for its build",
  queued: "Waiting for a runner",
  running: "Running",
  cancelling: "Cancelling",
};

/** One with no choices is typed. */
const FILTERS: { name: keyof RunQuery; label: string; choices?: Record<string, string> }[] = [
  { name: "search", label: "Name" },
  { name: "state", label: "State", choices: STATES },
  { name: "branch", label: "Branch" },
  { name: "commit", label: "Commit" },
  { name: "suite", label: "Suite", choices: choicesOf(SUITE_FACTS, (_, name) => name) },
  { name: "hypervisor", label: "Hypervisor", choices: choicesOf(HYPERVISOR_FACTS, ({ label }) => label) },
];

/** `problem` says why no run can match. */
export function readFilters(query: URLSearchParams): { filters: Partial<RunQuery>; problem?: string } {
  const filters = Object.fromEntries(
    FILTERS.flatMap(({ name }) => (query.get(name) ? [[name, query.get(name)]] : [])),
  );
  const [name] = RunQuery.safeParse(filters).error?.issues[0]?.path ?? [];
  if (name === "commit")
    return { filters, problem: "Give the first 4 or more characters of a commit's hash." };
  const wrong = FILTERS.find((filter) => filter.name === name);
  return { filters, problem: wrong && `No run has that ${wrong.label.toLowerCase()}.` };
}

export const NO_FILTERS: Record<string, string> = Object.fromEntries(
  [...FILTERS, { name: "shown" }].map(({ name }) => [name, ""]),
);

export function Filters(): ReactNode {
  const [query, choose] = useProjectChoices();
  return (
    <search aria-label="Runs">
      <Fields>
        {FILTERS.map(({ name, label, choices }) => {
          const shared = { label, value: query.get(name) ?? "" };
          return choices ? (
            <Select
              key={name}
              {...shared}
              options={[["", "All"], ...Object.entries(choices)]}
              onChange={({ target }) => choose({ [name]: target.value, shown: "" })}
            />
          ) : (
            <TypedChoice
              key={name}
              {...shared}
              onChoose={(value, how) => choose({ [name]: value, shown: "" }, how)}
            />
          );
        })}
      </Fields>
    </search>
  );
}
