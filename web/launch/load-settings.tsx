import type { ReactNode } from "react";
import type { Draft } from "./draft.ts";
import { Field } from "./field.tsx";
import { EMPTY_LOAD, type LoadField } from "./load-draft.ts";
import type { Problems } from "./read-draft.ts";
import styles from "./settings.module.css";
import { AllowDifference, Companions, ForeignImage, Targets } from "./target-settings.tsx";

export interface SectionProps {
  draft: Draft;
  problems: Problems;
  onChange: (changes: Partial<Draft>) => void;
}

const INPUTS: { name: LoadField; label: string; hint: string; placeholder?: string; rows?: number }[] = [
  { name: "method", label: "Method", placeholder: "GET", hint: "POST, if there is a body." },
  { name: "readyPath", label: "Ready when this answers", hint: "Such as /health." },
  { name: "status", label: "Expected status", placeholder: "2xx or 3xx", hint: "Any other is a failure." },
  { name: "expect", label: "Expected text", hint: "What every reply must hold." },
  { name: "connections", label: "Connections", placeholder: "Standard", hint: "Open at once." },
  { name: "durationSeconds", label: "Duration (s)", placeholder: "Standard", hint: "Of each sample's load." },
  {
    name: "warmUpSeconds",
    label: "Warm-up (s)",
    placeholder: "Until steady",
    hint: "Of load before each measurement.",
  },
  {
    name: "rate",
    label: "Fixed rate",
    placeholder: "None",
    hint: "Requests a second, to compare latencies.",
  },
  {
    name: "headers",
    label: "Headers",
    rows: 3,
    hint: "One Name: value a line. Keep tokens in the project's secrets.",
  },
  { name: "body", label: "Body", rows: 3, hint: "Sent with every request." },
];

export function LoadSettings(props: SectionProps): ReactNode {
  const { draft, problems, onChange } = props;
  const { load = EMPTY_LOAD } = draft;
  const fields = (inputs: typeof INPUTS): ReactNode =>
    inputs.map(({ name, label, hint, placeholder, rows }) => {
      const bound = {
        value: load.text[name] ?? "",
        onChange: ({ target }: { target: { value: string } }) =>
          onChange({ load: { ...load, text: { ...load.text, [name]: target.value } } }),
      };
      return (
        <Field key={name} label={label} hint={hint} problem={problems[name]}>
          {(control) =>
            rows ? (
              <textarea rows={rows} className={styles.code} {...control} {...bound} />
            ) : (
              <input type="text" placeholder={placeholder} {...control} {...bound} />
            )
          }
        </Field>
      );
    });
  return (
    <div className={`stack ${styles.more}`}>
      <details>
        <summary>Request and load</summary>
        <p className={styles.hint}>
          Only runs that leave the request and the load as they are can be ranked.
        </p>
        <div className={styles.settings}>
          <div className={styles.run}>{fields(INPUTS.filter(({ rows }) => !rows))}</div>
          <div className="stack">
            {fields(INPUTS.filter(({ rows }) => rows))}
            <AllowDifference {...props} />
          </div>
        </div>
      </details>
      <details>
        <summary>Targets, databases and profile</summary>
        <div className={styles.settings}>
          <div className="stack">
            <Targets {...props} />
            <Companions {...props} />
          </div>
          <ForeignImage {...props} />
        </div>
      </details>
    </div>
  );
}
