/** What a program is compared with, and what runs beside it. */
import type { ReactNode } from "react";
import { HypervisorName, RunSettings, type TargetName } from "../../core/config.ts";
import { HYPERVISOR_LABELS } from "../../core/matrix.ts";
import type { Draft } from "./draft.ts";
import { Field } from "./field.tsx";
import { EMPTY_LOAD, FOREIGN_PARTS, type ForeignDraft } from "./load-draft.ts";
import type { SectionProps } from "./load-settings.tsx";
import styles from "./settings.module.css";

const TARGETS: Record<TargetName, string> = {
  unikernel: "Unikernel",
  linux: "Linux: Debian's cloud kernel",
  "linux-tuned": "Tuned Linux, if the runner has built it",
  "linux-twin": "Linux again: against Linux alone, it shows the runner's noise",
  native: "Native, if the runner allows it",
  container: "Container, if the runner allows it",
  "linux-iptables": "iptables, for a router (Linux stands for all four)",
  "linux-ipset": "ipset, for a router",
  "linux-nftables": "nftables rules, for a router",
  "linux-nftables-sets": "nftables sets, for a router",
};

const COMPANIONS = [
  { host: "postgres", label: "PostgreSQL, at postgres://app@postgres/app", seed: "SQL to run first" },
  { host: "redis", label: "Redis, at redis://redis", seed: "Redis commands to run first" },
] as const;

function Tick({
  label,
  isOn,
  onChange,
}: {
  label: string;
  isOn: boolean;
  onChange: (isOn: boolean) => void;
}): ReactNode {
  return (
    <label className={styles.tick}>
      <input type="checkbox" checked={isOn} onChange={(event) => onChange(event.target.checked)} />
      {label}
    </label>
  );
}

function setterOf({ draft: { kept }, onChange }: SectionProps): (changes: Draft["kept"]["run"]) => void {
  return (changes) => onChange({ kept: { ...kept, run: { ...kept.run, ...changes } } });
}

export function AllowDifference(props: SectionProps): ReactNode {
  return (
    <Tick
      label="The targets may answer differently"
      isOn={props.draft.kept.run.allowDifference ?? false}
      onChange={(isOn) => setterOf(props)({ allowDifference: isOn || undefined })}
    />
  );
}

export function Targets(props: SectionProps): ReactNode {
  const { targets = RunSettings.parse({}).targets, profile = false, hypervisor = "" } = props.draft.kept.run;
  const names = Object.keys(TARGETS) as TargetName[];
  const set = setterOf(props);
  const toggle = (name: TargetName, isOn: boolean): void => {
    const chosen = names.filter((it) => (it === name ? isOn : targets.includes(it)));
    if (chosen.length > 0) set({ targets: chosen });
  };
  return (
    <>
      <fieldset className={styles.files}>
        <legend>Targets: the first is compared with the rest</legend>
        {names.map((name) => (
          <Tick
            key={name}
            label={TARGETS[name]}
            isOn={targets.includes(name)}
            onChange={(isOn) => toggle(name, isOn)}
          />
        ))}
      </fieldset>
      <Field label="Hypervisor" hint="The Queue page says what each runner offers." problem={undefined}>
        {(control) => (
          <select
            {...control}
            value={hypervisor}
            onChange={({ target }) => set({ hypervisor: HypervisorName.safeParse(target.value).data })}
          >
            <option value="">Automatic</option>
            {HypervisorName.options.map((name) => (
              <option key={name} value={name}>
                {HYPERVISOR_LABELS[name]}
              </option>
            ))}
          </select>
        )}
      </Field>
      <Tick
        label="Profile the unikernel, in two further boots"
        isOn={profile}
        onChange={(isOn) => set({ profile: isOn || undefined })}
      />
    </>
  );
}

export function Companions(props: SectionProps): ReactNode {
  const { companions = {} } = props.draft.kept.run;
  const set = (host: string, companion: { seed?: string } | undefined): void => {
    const all = { ...companions, [host]: companion };
    // With none chosen, the input's own stand.
    setterOf(props)({ companions: Object.values(all).some(Boolean) ? all : undefined });
  };
  return (
    <fieldset className={styles.files}>
      <legend>Databases, reset for each sample</legend>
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

export function ForeignImage({ draft: { load = EMPTY_LOAD }, problems, onChange }: SectionProps): ReactNode {
  const { foreign } = load;
  const set = (changes: ForeignDraft): void =>
    onChange({ load: { ...load, foreign: { ...foreign, ...changes } } });
  const text = (name: "name" | "parameters") => ({
    type: "text",
    value: foreign[name] ?? "",
    onChange: ({ target }: { target: { value: string } }) => set({ [name]: target.value }),
  });
  return (
    <fieldset className={styles.files}>
      <legend>Another system's image of this program, as a further target</legend>
      <Field label="System" hint="Such as nanos. It gets its address by DHCP." problem={problems.foreign}>
        {(control) => <input {...control} {...text("name")} />}
      </Field>
      {FOREIGN_PARTS.map((part) => {
        const content = foreign[part];
        return content ? (
          <div key={part} className="row apart">
            <span>
              Its {part}: {typeof content === "string" ? "as before" : content.name}
            </span>
            <button
              type="button"
              className="button compact"
              aria-label={`Remove its ${part}`}
              onClick={() => set({ [part]: undefined })}
            >
              Remove
            </button>
          </div>
        ) : (
          <label key={part} className={`button compact ${styles.add}`}>
            Choose its {part}
            <input
              type="file"
              className="unseen"
              onChange={(event) => set({ [part]: event.target.files?.[0] })}
            />
          </label>
        );
      })}
      <Field label="Kernel command line" problem={undefined}>
        {(control) => <input className={styles.code} {...control} {...text("parameters")} />}
      </Field>
    </fieldset>
  );
}
