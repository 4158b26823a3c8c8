/** The control for one setting, chosen by its schema: a tick, a list of ticks, a menu, or text. */
import type { ChangeEvent, ReactNode } from "react";
import { z } from "zod";
import { defaultOf, optionsOf, type Setting, upperFirst } from "../../core/settings/setting.ts";
import { Field, Problem, Tick } from "./field.tsx";
import { syntaxOf, writeSetting } from "./notations.ts";
import styles from "./settings.module.css";

interface Props {
  declared: Setting;
  /** The value, as typed. */
  text: string;
  problem: string | undefined;
  onChange: (text: string) => void;
}

/** The last tick cannot be taken away, since an empty field would stand for the default. */
function Ticks({ declared, text, problem, onChange }: Props): ReactNode {
  const names = optionsOf(declared);
  const chosen = (text || writeSetting(declared, declared.default)).split(", ");
  const toggle = (name: string, isOn: boolean): void => {
    const next = names.filter((it) => (it === name ? isOn : chosen.includes(it)));
    if (next.length > 0) onChange(writeSetting(declared, next));
  };
  return (
    <fieldset className={`${styles.files} ${styles.wide}`}>
      <legend>{declared.label}</legend>
      <p className={styles.hint}>{declared.help}</p>
      {names.map((name) => (
        <Tick
          key={name}
          label={declared.choices?.[name] ?? name}
          isOn={chosen.includes(name)}
          onChange={(isOn) => toggle(name, isOn)}
        />
      ))}
      <Problem text={problem} />
    </fieldset>
  );
}

export function SettingField(props: Props): ReactNode {
  const { declared, text, problem, onChange } = props;
  const { schema, label, unit, help, choices } = declared;
  if (schema instanceof z.ZodArray && choices) return <Ticks {...props} />;
  if (schema instanceof z.ZodBoolean && !choices) {
    return (
      <div className={styles.wide}>
        <Tick label={label} isOn={text === "true"} onChange={(isOn) => onChange(isOn ? "true" : "")} />
        <Problem text={problem} />
      </div>
    );
  }

  const { hint, rows } = syntaxOf(declared);
  const bound = {
    value: text,
    onChange: ({ target }: ChangeEvent<{ value: string }>) => onChange(target.value),
  };
  const isCode = Boolean(rows) || declared.notation === "words";
  return (
    <Field
      label={unit ? `${label} (${unit})` : label}
      hint={[help, hint].filter(Boolean).join(" ")}
      problem={problem}
      isWide={isCode}
    >
      {(control) => {
        if (rows) return <textarea rows={rows} className={styles.code} {...control} {...bound} />;
        if (choices) {
          return (
            <select {...control} {...bound}>
              <option value="">Automatic</option>
              {Object.entries(choices).map(([value, words]) => (
                <option key={value} value={value}>
                  {words}
                </option>
              ))}
            </select>
          );
        }
        return (
          <input
            type="text"
            className={isCode ? styles.code : undefined}
            inputMode={schema instanceof z.ZodNumber ? "decimal" : undefined}
            placeholder={upperFirst(defaultOf(declared) ?? "")}
            {...control}
            {...bound}
          />
        );
      }}
    </Field>
  );
}
