import { type ReactNode, useState } from "react";
import { describeWithheld } from "../../core/needed-files.ts";
import { IMAGE_REFERENCE } from "../../core/reference.ts";
import { Alert, Caution } from "../ui/states.tsx";
import type { Draft, Source } from "./draft.ts";
import { Field } from "./field.tsx";
import styles from "./settings.module.css";
import { zipFolder } from "./zip-folder.ts";

/** One line with no spaces is an image reference, and anything else a Dockerfile. */
function readPasted(text: string): Source | undefined {
  if (!text.trim()) return undefined;
  const reference = text.trim().replace(/^docker pull +/, "");
  if (IMAGE_REFERENCE.test(reference)) return { name: reference, input: { reference } };
  return { name: "Dockerfile", file: new File([text], "Dockerfile") };
}

interface Props {
  pasted: string;
  onPaste: (pasted: Draft["pasted"]) => void;
  onChoose: (source: Source) => void;
}

export function OtherSources({ pasted, onPaste, onChoose }: Props): ReactNode {
  const [startsOpen] = useState(pasted !== "");
  const [refusal, setRefusal] = useState<string>();
  const [withheld, setWithheld] = useState<string>();
  const takeFolder = (files: File[]): void => {
    setRefusal(undefined);
    setWithheld(undefined);
    // A second try gets the same file, which is then not uploaded again.
    const zips = new Map<string | undefined, Awaited<ReturnType<typeof zipFolder>>>();
    async function pack(dockerfile?: string): Promise<File> {
      const zipped = zips.get(dockerfile) ?? (await zipFolder(files, dockerfile));
      zips.set(dockerfile, zipped);
      setWithheld(describeWithheld(zipped.withheld));
      return zipped.file;
    }
    pack().then(
      (file) => onChoose({ name: file.name, file, repack: pack }),
      (error: Error) => setRefusal(error.message),
    );
  };
  return (
    <details open={startsOpen}>
      <summary className="small">Or a folder, a pasted Dockerfile or an image's name</summary>
      <div className="stack">
        <Field
          label="Folder"
          hint="The one that holds the Dockerfile or unikiln.yaml. Only what they read is uploaded, and .git or .env only if named."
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
        {withheld && <Caution>{withheld}</Caution>}
        <Field
          label="Dockerfile or image"
          hint="A Dockerfile that copies no files, or a name such as nginx:1.27."
          problem={undefined}
        >
          {(control) => (
            <textarea
              rows={Math.min(Math.max(4, pasted.split("\n").length), 20)}
              data-field="pasted"
              value={pasted}
              className={styles.code}
              {...control}
              onChange={({ target }) => onPaste({ text: target.value, source: readPasted(target.value) })}
            />
          )}
        </Field>
      </div>
    </details>
  );
}
