import { type ReactNode, useState } from "react";
import type { Draft } from "./draft.ts";
import { Field } from "./field.tsx";
import styles from "./settings.module.css";

type Build = Draft["kept"]["build"];

const linesOf = (text: string): string[] =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** The settings of a Dockerfile and of slimming. What is left empty is left out, and the service checks the rest. */
export function BuildFields({
  build,
  onChange,
}: {
  build: Build;
  onChange: (build: Build) => void;
}): ReactNode {
  const [text, setText] = useState({
    dockerfile: build.dockerfile ?? "",
    target: build.target ?? "",
    buildArgs: Object.entries(build.buildArgs ?? {})
      .map((entry) => entry.join("="))
      .join("\n"),
    keep: build.keep?.join("\n") ?? "",
  });
  const read = {
    dockerfile: (typed: string) => typed.trim(),
    target: (typed: string) => typed.trim(),
    buildArgs: (typed: string) =>
      Object.fromEntries(linesOf(typed).map((line) => [line.split("=")[0], line.replace(/^[^=]*=?/, "")])),
    keep: linesOf,
  };
  const bind = (name: keyof typeof text) => ({
    value: text[name],
    className: styles.code,
    onChange({ target: { value } }: { target: { value: string } }): void {
      setText({ ...text, [name]: value });
      onChange({ ...build, [name]: value.trim() ? read[name](value) : undefined });
    },
  });
  const unassigned = linesOf(text.buildArgs).find((line) => !/^[^=]+=/.test(line));
  return (
    <div className={styles.settings}>
      <div className="stack">
        <Field
          label="Dockerfile's location"
          hint="Inside the folder or archive, if it is not at the top."
          problem={undefined}
        >
          {(control) => <input type="text" placeholder="Dockerfile" {...control} {...bind("dockerfile")} />}
        </Field>
        <Field label="Stage" hint="The Dockerfile's stage to build." problem={undefined}>
          {(control) => <input type="text" placeholder="The last" {...control} {...bind("target")} />}
        </Field>
        <Field
          label="Build ARGs"
          hint="One NAME=VALUE a line. Secrets go in the project's settings."
          problem={unassigned && `Write ${unassigned} as NAME=VALUE.`}
        >
          {(control) => <textarea rows={2} {...control} {...bind("buildArgs")} />}
        </Field>
      </div>
      <div className="stack">
        <label>
          <input
            type="checkbox"
            checked={build.slim ?? false}
            onChange={({ target }) => onChange({ ...build, slim: target.checked || undefined })}
          />{" "}
          Slim: leave out unused system files and packages
        </label>
        {build.slim && (
          <Field label="Keep too" hint="One file or folder of the image a line." problem={undefined}>
            {(control) => <textarea rows={2} {...control} {...bind("keep")} />}
          </Field>
        )}
      </div>
    </div>
  );
}
