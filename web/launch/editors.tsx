/** The editors of the settings that are more than one field of text. */
import type { ComponentType, ReactNode } from "react";
import type { Companions as Chosen } from "../../core/config.ts";
import { RUN_SETTINGS } from "../../core/settings/index.ts";
import { notationOf, type Setting } from "../../core/settings/setting.ts";
import { type Draft, FOREIGN_PARTS, type ForeignDraft } from "./draft.ts";
import { Field, Tick } from "./field.tsx";
import { MixEditor } from "./mix-editor.tsx";
import type { Problems } from "./read-draft.ts";
import styles from "./settings.module.css";

export interface SectionProps {
  draft: Draft;
  problems: Problems;
  onChange: (changes: Partial<Draft>) => void;
}

const COMPANIONS = [
  { host: "postgres", label: "PostgreSQL, at postgres://app@postgres/app", seed: "SQL to run first" },
  { host: "redis", label: "Redis, at redis://redis", seed: "Redis commands to run first" },
] as const;

function Companions({ draft: { values }, onChange }: SectionProps): ReactNode {
  const companions: Chosen = values.companions ?? {};
  const set = (host: string, companion: { seed?: string } | undefined): void => {
    const all = { ...companions, [host]: companion };
    // With none chosen, the input's own stand.
    onChange({ values: { ...values, companions: Object.values(all).some(Boolean) ? all : undefined } });
  };
  return (
    <fieldset className={`${styles.files} ${styles.wide}`}>
      <legend>{RUN_SETTINGS.companions.label}</legend>
      {COMPANIONS.map(({ host, label, seed }) => (
        <div key={host} className="stack tight">
          <Tick
            label={label}
            isOn={Boolean(companions[host])}
            onChange={(isOn) => set(host, isOn ? {} : undefined)}
          />
          {companions[host] && (
            <Field label={seed} problem={undefined}>
              {(control) => (
                <textarea
                  rows={3}
                  className={styles.code}
                  {...control}
                  value={companions[host]?.seed ?? ""}
                  onChange={(event) => set(host, { seed: event.target.value })}
                />
              )}
            </Field>
          )}
        </div>
      ))}
    </fieldset>
  );
}

interface FileChoiceProps {
  noun: string;
  /** A file on the user's machine, or the id of what an earlier run had. */
  content: File | string | undefined;
  onChange: (file: File | undefined) => void;
}

function FileChoice({ noun, content, onChange }: FileChoiceProps): ReactNode {
  return content ? (
    <div className="row apart">
      <span>
        Its {noun}: {typeof content === "string" ? "as before" : content.name}
      </span>
      <button
        type="button"
        className="button compact"
        aria-label={`Remove its ${noun}`}
        onClick={() => onChange(undefined)}
      >
        Remove
      </button>
    </div>
  ) : (
    <label className={`button compact ${styles.add}`}>
      Choose its {noun}
      <input type="file" className="unseen" onChange={(event) => onChange(event.target.files?.[0])} />
    </label>
  );
}

function LoadFiles({ draft: { loadFile, values }, onChange }: SectionProps): ReactNode {
  return (
    <fieldset className={`${styles.files} ${styles.wide}`}>
      <legend>{RUN_SETTINGS.loadBuild.label}</legend>
      <p className={styles.hint}>
        A program or script, which the command runs as ./NAME, or a Dockerfile or archive that has its tools.
        It sees no other files, and reaches only the guest.
      </p>
      <FileChoice
        noun="files"
        content={loadFile ?? (values.loadBuild as string | undefined)}
        onChange={(file) => onChange({ loadFile: file, values: { ...values, loadBuild: undefined } })}
      />
    </fieldset>
  );
}

function ForeignImage({ draft: { foreign = {} }, onChange }: SectionProps): ReactNode {
  const set = (changes: ForeignDraft): void => onChange({ foreign: { ...foreign, ...changes } });
  const text = (name: "name" | "parameters") => ({
    type: "text",
    value: foreign[name] ?? "",
    onChange: ({ target }: { target: { value: string } }) => set({ [name]: target.value }),
  });
  return (
    <fieldset className={`${styles.files} ${styles.wide}`}>
      <legend>{RUN_SETTINGS.foreign.label}</legend>
      <Field label="System" hint="Such as nanos. It gets its address by DHCP." problem={undefined}>
        {(control) => <input {...control} {...text("name")} />}
      </Field>
      {FOREIGN_PARTS.map((part) => (
        <FileChoice
          key={part}
          noun={part}
          content={foreign[part]}
          onChange={(file) => set({ [part]: file })}
        />
      ))}
      <Field label="Kernel command line" problem={undefined}>
        {(control) => <input className={styles.code} {...control} {...text("parameters")} />}
      </Field>
    </fieldset>
  );
}

/** By setting. */
export const EDITORS: Partial<Record<string, ComponentType<SectionProps>>> = {
  companions: Companions,
  foreign: ForeignImage,
  loadBuild: LoadFiles,
  requests: MixEditor,
};

export function hasField(name: string, declared: Setting): boolean {
  return declared.form !== false && (name in EDITORS || notationOf(declared) !== "structure");
}
