import { type ChangeEvent, type ReactNode, useRef } from "react";
import type { DraftFile } from "./draft.ts";
import { Field } from "./field.tsx";
import type { Problems } from "./read-draft.ts";
import styles from "./settings.module.css";

interface Props {
  files: DraftFile[];
  problems: Problems;
  onChange: (files: DraftFile[]) => void;
}

export function ExtraFiles({ files, problems, onChange }: Props): ReactNode {
  const added = useRef(0);
  const add = ({ currentTarget }: ChangeEvent<HTMLInputElement>): void => {
    const chosen = Array.from(currentTarget.files ?? [], (file) => ({
      key: String(added.current++),
      name: file.name,
      content: file,
      path: `/${file.name}`,
    }));
    onChange([...files, ...chosen]);
    currentTarget.value = "";
  };
  const move = (moved: DraftFile, path: string): void =>
    onChange(files.map((file) => (file === moved ? { ...file, path } : file)));

  return (
    <fieldset className={styles.files} data-field="files">
      <legend>Extra files</legend>
      {files.map((file) => (
        <Field
          key={file.key}
          label={`Where ${file.name} goes in the guest`}
          problem={problems[`file:${file.key}`]}
        >
          {(control) => (
            <div className={styles.file}>
              <input
                type="text"
                className={styles.code}
                value={file.path}
                onChange={(event) => move(file, event.target.value)}
                {...control}
              />
              <button
                type="button"
                className="button"
                aria-label={`Remove ${file.name}`}
                onClick={() => onChange(files.filter((other) => other !== file))}
              >
                Remove
              </button>
            </div>
          )}
        </Field>
      ))}
      <label className={`button compact ${styles.add}`}>
        Add files
        <input type="file" multiple className="unseen" onChange={add} />
      </label>
    </fieldset>
  );
}
