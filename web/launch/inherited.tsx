import type { ReactNode } from "react";
import { ALL_SETTINGS } from "../../core/settings/index.ts";
import { describeBuild } from "../../core/summary.ts";
import type { Draft } from "./draft.ts";
import { hasField, type SectionProps } from "./editors.tsx";
import { Problem } from "./field.tsx";
import { writeSetting } from "./notations.ts";
import styles from "./settings.module.css";

const SHOWN_LENGTH = 80;

interface Item {
  label: string;
  text: string;
  problem?: string;
  removal: Partial<Draft>;
}

/** What an earlier run had, and the form has no field for. It would otherwise be sent unseen. */
export function Inherited({ draft: { values, base }, problems, onChange }: SectionProps): ReactNode {
  const items = Object.entries(ALL_SETTINGS)
    .filter(([name, declared]) => values[name] !== undefined && !hasField(name, declared))
    .map(
      ([name, declared]): Item => ({
        label: declared.label,
        text: writeSetting(declared, values[name]),
        problem: problems[name],
        removal: { values: { ...values, [name]: undefined } },
      }),
    );
  if (base)
    items.unshift({ label: "Base to compare with", text: describeBuild(base), removal: { base: undefined } });
  if (items.length === 0) return null;
  return (
    <fieldset className={styles.files}>
      <legend>Kept from the earlier run</legend>
      {items.map(({ label, text, problem, removal }) => (
        <div key={label} className="row">
          <span className="wrap">
            {label}: <code>{text.length > SHOWN_LENGTH ? `${text.slice(0, SHOWN_LENGTH)}…` : text}</code>
          </span>
          <button
            type="button"
            className="button compact"
            aria-label={`Remove “${label}”`}
            onClick={() => onChange(removal)}
          >
            Remove
          </button>
          <Problem text={problem} />
        </div>
      ))}
    </fieldset>
  );
}
