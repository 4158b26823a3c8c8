/** The form's settings. Their fields follow from core/settings, and this file says only where each group goes. */
import type { ReactNode } from "react";
import { ALL_SETTINGS, BUILD_SETTINGS } from "../../core/settings/index.ts";
import { GROUP_TITLES, type Group, notationOf, type Setting } from "../../core/settings/setting.ts";
import { EDITORS, type SectionProps } from "./editors.tsx";
import { ExtraFiles } from "./extra-files.tsx";
import { writeSetting } from "./notations.ts";
import { SettingField } from "./setting-field.tsx";
import styles from "./settings.module.css";

/** Each has columns, and each column has some groups. */
const FOLDS: { title: string; note?: string; columns: Group[][] }[] = [
  {
    title: "Request and load",
    note: "Only runs that leave the request and the load as they are can be ranked.",
    columns: [["request"], ["run", "load"]],
  },
  {
    title: GROUP_TITLES.command,
    note: "For a server of any protocol. Such a run is never ranked.",
    columns: [["command"]],
  },
  { title: GROUP_TITLES.targets, columns: [["targets"], ["machine", "gate"]] },
  { title: "Image", columns: [["program"], ["dockerfile", "router"]] },
];

function Fields({
  of,
  ...section
}: SectionProps & { of: (declared: Setting, name: string) => boolean }): ReactNode {
  const { draft, problems, onChange } = section;
  return Object.entries(ALL_SETTINGS)
    .filter(([name, declared]) => of(declared, name))
    .map(([name, declared]) => {
      const Editor = EDITORS[name];
      if (Editor) return <Editor key={name} {...section} />;
      if (notationOf(declared) === "structure") return null;
      return (
        <SettingField
          key={name}
          declared={declared}
          text={draft.text[name] ?? writeSetting(declared, draft.values[name])}
          problem={problems[name]}
          onChange={(text) => onChange({ text: { ...draft.text, [name]: text } })}
        />
      );
    });
}

export function Settings(props: SectionProps): ReactNode {
  const { draft, problems, onChange } = props;
  return (
    <div className={styles.settings}>
      <div className={styles.column}>
        <Fields {...props} of={({ form }, name) => form === "main" && name in BUILD_SETTINGS} />
      </div>
      <div className={styles.column}>
        <Fields {...props} of={({ form }, name) => form === "main" && !(name in BUILD_SETTINGS)} />
        <div className={styles.wide}>
          <ExtraFiles files={draft.files} problems={problems} onChange={(files) => onChange({ files })} />
        </div>
      </div>
      <div className={`stack ${styles.more}`}>
        {FOLDS.map(({ title, note, columns }) => (
          <details key={title}>
            <summary>{title}</summary>
            {note && <p className={styles.hint}>{note}</p>}
            <div className={styles.settings}>
              {columns.map((groups) => (
                <div key={groups.join()} className={styles.column}>
                  <Fields {...props} of={({ form, group }) => form === undefined && groups.includes(group)} />
                </div>
              ))}
            </div>
          </details>
        ))}
      </div>
    </div>
  );
}
