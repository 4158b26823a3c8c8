/** The form's settings. Their fields follow from core/settings, and this file says only where each group goes. */
import { type ReactNode, useState } from "react";
import { ALL_SETTINGS, BUILD_SETTINGS } from "../../core/settings/index.ts";
import { GROUP_TITLES, type Group, type Setting } from "../../core/settings/setting.ts";
import type { Draft } from "./draft.ts";
import { EDITORS, hasField, type SectionProps } from "./editors.tsx";
import { ExtraFiles } from "./extra-files.tsx";
import { Problem } from "./field.tsx";
import { Inherited } from "./inherited.tsx";
import { writeSetting } from "./notations.ts";
import { SettingField } from "./setting-field.tsx";
import styles from "./settings.module.css";

type Filter = (declared: Setting, name: string) => boolean;

function inGroups(...groups: Group[]): Filter {
  return ({ form, group }) => form === undefined && groups.includes(group);
}

const FOLDS: { title: string; note?: string; columns: Filter[] }[] = [
  {
    title: "Request and load",
    note: "Only runs that leave the request and the load as they are can be ranked.",
    columns: [inGroups("request"), inGroups("run", "load")],
  },
  ...Object.values(ALL_SETTINGS)
    .filter(({ form }) => form === "fold")
    .map((own) => ({ title: own.label, columns: [(declared: Setting) => declared === own] })),
  {
    title: GROUP_TITLES.command,
    note: "For a server of any protocol. Such a run is never ranked.",
    columns: [inGroups("command")],
  },
  { title: GROUP_TITLES.targets, columns: [inGroups("targets"), inGroups("machine", "gate")] },
  { title: "Image", columns: [inGroups("program"), inGroups("dockerfile", "router")] },
];

/** Whether an earlier run has left a value in one of these columns, which should then be in sight. */
function isFilled(columns: Filter[], { values, foreign, requests }: Draft): boolean {
  const earlier: Record<string, unknown> = { ...values, foreign, requests: requests?.[0] };
  return Object.entries(ALL_SETTINGS).some(
    ([name, declared]) => earlier[name] !== undefined && columns.some((holds) => holds(declared, name)),
  );
}

function Fields({ of, ...section }: SectionProps & { of: Filter }): ReactNode {
  const { draft, problems, onChange } = section;
  return Object.entries(ALL_SETTINGS)
    .filter(([name, declared]) => of(declared, name) && hasField(name, declared))
    .map(([name, declared]) => {
      const Editor = EDITORS[name];
      return (
        <div key={name} className={styles.setting} data-field={name}>
          {Editor ? (
            <>
              <Editor {...section} />
              <Problem text={problems[name]} />
            </>
          ) : (
            <SettingField
              declared={declared}
              text={draft.text[name] ?? writeSetting(declared, draft.values[name])}
              problem={problems[name]}
              onChange={(text) => onChange({ text: { ...draft.text, [name]: text } })}
            />
          )}
        </div>
      );
    });
}

export function Settings(props: SectionProps): ReactNode {
  const { draft, problems, onChange } = props;
  const [initial] = useState(draft);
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
        <Inherited {...props} />
        {FOLDS.map(({ title, note, columns }) => (
          <details key={title} open={isFilled(columns, initial)}>
            <summary>{title}</summary>
            {note && <p className={styles.hint}>{note}</p>}
            <div className={styles.settings}>
              {columns.map((holds, index) => (
                // biome-ignore lint/suspicious/noArrayIndexKey: the columns are fixed, and never reordered.
                <div key={index} className={styles.column}>
                  <Fields {...props} of={holds} />
                </div>
              ))}
            </div>
          </details>
        ))}
      </div>
    </div>
  );
}
