import type { ChangeEvent, ReactNode } from "react";
import { RunSettings, SuiteName } from "../../core/config.ts";
import type { Draft, TextField } from "./draft.ts";
import { ExtraFiles } from "./extra-files.tsx";
import { Field } from "./field.tsx";
import { LoadSettings } from "./load-settings.tsx";
import type { Problems } from "./read-draft.ts";
import styles from "./settings.module.css";

const SUITES: Record<SuiteName, string> = {
  boot: "boot: time to start",
  run: "run: time to its end",
  http: "http: requests per second",
  "http-churn": "http-churn: a connection a request",
  "http-bulk": "http-bulk: large replies",
  redis: "redis: GET and SET",
  sqlite: "sqlite: inserts into a file",
  memory: "memory: the least that serves",
  micro: "micro: calls and page faults",
  stream: "stream: memory bandwidth",
  concurrency: "concurrency: up to 15,000 connections",
  firewall: "firewall: a router with up to 5,000 rules",
};

const DEFAULTS = RunSettings.parse({});

const RUN_INPUTS: { name: TextField; label: string; placeholder: string; hint: string }[] = [
  { name: "port", label: "Port", placeholder: "Automatic", hint: "Where the program serves HTTP." },
  { name: "path", label: "Path", placeholder: DEFAULTS.path, hint: "What each request asks for." },
  {
    name: "pairs",
    label: "Pairs",
    placeholder: `${DEFAULTS.pairs}`,
    hint: "More pairs narrow the interval.",
  },
  { name: "memoryMib", label: "Memory (MiB)", placeholder: "Automatic", hint: "The same for each target." },
  { name: "timeoutSeconds", label: "Timeout (s)", placeholder: "Automatic", hint: "To end, or to answer." },
];

interface Props {
  draft: Draft;
  problems: Problems;
  onChange: (changes: Partial<Draft>) => void;
}

type Control = HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement;

export function Settings({ draft, problems, onChange }: Props): ReactNode {
  const bind = (name: TextField): { value: string; onChange: (event: ChangeEvent<Control>) => void } => ({
    value: draft.text[name] ?? "",
    onChange: (event) => onChange({ text: { ...draft.text, [name]: event.target.value } }),
  });
  return (
    <div className={styles.settings}>
      <div className="stack">
        <Field label="Arguments" hint="As in a shell: quotes keep spaces." problem={problems.args}>
          {(control) => <input type="text" className={styles.code} {...control} {...bind("args")} />}
        </Field>
        <Field
          label="Environment"
          hint="One NAME=VALUE a line. These are stored in the image, so leave secrets out."
          problem={problems.env}
        >
          {(control) => <textarea rows={3} className={styles.code} {...control} {...bind("env")} />}
        </Field>
        <ExtraFiles files={draft.files} problems={problems} onChange={(files) => onChange({ files })} />
      </div>
      <div className={styles.run}>
        <Field label="Suite" hint="What is measured." problem={problems.suite}>
          {(control) => (
            <select {...control} {...bind("suite")}>
              <option value="">Automatic</option>
              {SuiteName.options.map((suite) => (
                <option key={suite} value={suite}>
                  {SUITES[suite]}
                </option>
              ))}
            </select>
          )}
        </Field>
        {RUN_INPUTS.map(({ name, label, placeholder, hint }) => (
          <Field key={name} label={label} hint={hint} problem={problems[name]}>
            {(control) => (
              <input
                type="text"
                inputMode={name === "path" ? "url" : "numeric"}
                placeholder={placeholder}
                {...control}
                {...bind(name)}
              />
            )}
          </Field>
        ))}
      </div>
      <LoadSettings draft={draft} problems={problems} onChange={onChange} />
    </div>
  );
}
