import { zipSync } from "fflate";
import { type ReactNode, useState } from "react";
import { IMAGE_REFERENCE } from "../../core/reference.ts";
import { Alert } from "../ui/states.tsx";
import type { Source } from "./draft.ts";
import { Field } from "./field.tsx";
import styles from "./settings.module.css";

/** A folder is zipped in the page's memory. */
const MAX_FOLDER_BYTES = 256 * 2 ** 20;
const MAX_FOLDER_FILES = 60_000;

async function zipFolder(chosen: File[]): Promise<File> {
  const files = chosen.filter((file) => !file.webkitRelativePath.includes("/.git/"));
  const name = files[0]?.webkitRelativePath.split("/")[0];
  if (!name) throw new Error("That folder is empty. Choose the one that holds the Dockerfile.");
  if (files.length > MAX_FOLDER_FILES || files.reduce((sum, file) => sum + file.size, 0) > MAX_FOLDER_BYTES) {
    throw new Error(
      "That folder has over 256 MiB or 60,000 files. Upload it as a tar archive, or use unikiln submit.",
    );
  }
  const entries = [];
  for (const file of files) {
    // A zip has no times before 1980.
    const mtime = Math.max(file.lastModified, Date.UTC(1980, 0, 2));
    entries.push([file.webkitRelativePath, [new Uint8Array(await file.arrayBuffer()), { mtime }]]);
  }
  return new File([zipSync(Object.fromEntries(entries), { level: 0 }) as BlobPart], `${name}.zip`);
}

/** One line with no spaces is an image reference, and anything else a Dockerfile. */
function sourceOf(text: string): Source {
  const reference = text.trim().replace(/^docker pull +/, "");
  if (IMAGE_REFERENCE.test(reference)) return { name: reference, input: { reference } };
  return { name: "Dockerfile", file: new File([text], "Dockerfile") };
}

export function OtherSources({ onChoose }: { onChoose: (source: Source) => void }): ReactNode {
  const [refusal, setRefusal] = useState<string>();
  const takeFolder = (files: File[]): void => {
    setRefusal(undefined);
    zipFolder(files).then(
      (file) => onChoose({ name: file.name, file }),
      (error: Error) => setRefusal(error.message),
    );
  };
  return (
    <details>
      <summary>Or a folder, a pasted Dockerfile or an image's name</summary>
      <div className="stack">
        <Field
          label="Folder"
          hint="The one that holds the Dockerfile. All of it is uploaded, except .git."
          problem={undefined}
        >
          {(control) => (
            <input
              type="file"
              {...control}
              {...{ webkitdirectory: "" }}
              onChange={({ currentTarget }) => {
                takeFolder([...(currentTarget.files ?? [])]);
                currentTarget.value = "";
              }}
            />
          )}
        </Field>
        {refusal && <Alert>{refusal}</Alert>}
        <Field
          label="Dockerfile or image"
          hint="A Dockerfile that copies no files, or a name such as nginx:1.27."
          problem={undefined}
        >
          {(control) => (
            <textarea
              rows={4}
              className={styles.code}
              {...control}
              onChange={({ target }) => onChoose(sourceOf(target.value))}
            />
          )}
        </Field>
      </div>
    </details>
  );
}
