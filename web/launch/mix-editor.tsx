import { type ReactNode, useRef } from "react";
import { RUN_SETTINGS } from "../../core/settings/index.ts";
import { MAX_MIX_REQUESTS, MIX_FIELDS } from "../../core/settings/request.ts";
import type { DraftRequest } from "./draft.ts";
import type { SectionProps } from "./editors.tsx";
import { problemKey } from "./mix-draft.ts";
import { SettingField } from "./setting-field.tsx";
import styles from "./settings.module.css";

export function MixEditor({ draft: { requests = [] }, problems, onChange }: SectionProps): ReactNode {
  const added = useRef(0);
  const { help } = RUN_SETTINGS.requests;
  const edit = (edited: DraftRequest, field: string, typed: string): void =>
    onChange({
      requests: requests.map((it) => (it === edited ? { ...it, text: { ...it.text, [field]: typed } } : it)),
    });
  return (
    <div className={`stack ${styles.wide}`}>
      <p className={styles.hint}>{help}</p>
      <div className={styles.settings}>
        {requests.map((request, index) => (
          <fieldset key={request.key} className={`${styles.column} ${styles.request}`}>
            <legend>Request {index + 1}</legend>
            {Object.entries(MIX_FIELDS).map(([field, declared]) => (
              <SettingField
                key={field}
                declared={declared}
                text={request.text[field] ?? ""}
                problem={problems[problemKey(request, field)]}
                onChange={(typed) => edit(request, field, typed)}
              />
            ))}
            <button
              type="button"
              className={`button compact ${styles.add}`}
              onClick={() => onChange({ requests: requests.filter((it) => it !== request) })}
            >
              Remove request {index + 1}
            </button>
          </fieldset>
        ))}
      </div>
      <button
        type="button"
        className={`button compact ${styles.add}`}
        disabled={requests.length >= MAX_MIX_REQUESTS}
        onClick={() => onChange({ requests: [...requests, { key: String(added.current++), text: {} }] })}
      >
        Add a request
      </button>
    </div>
  );
}
