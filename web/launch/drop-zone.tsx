import { type DragEvent, type ReactNode, useEffect, useState } from "react";
import { formatBytes } from "../../core/summary.ts";
import { Alert } from "../ui/states.tsx";
import type { Source } from "./draft.ts";
import styles from "./sources.module.css";

interface Props {
  source: Source | undefined;
  disabled: boolean;
  onChoose: (source: Source) => void;
}

function refuse({ items, files }: DataTransfer): string | undefined {
  if (files.length === 0) return "That is not a file. Drop the program itself, or choose it.";
  if (files.length > 1) return "Drop one program. Add the files that it reads under Settings.";
  if (items[0]?.webkitGetAsEntry()?.isDirectory)
    return "That is a folder. Drop an archive of it, or choose it below.";
  return undefined;
}

/** A file dropped beside the zone would make the browser leave the page, and the form with it. */
function useStrayDropGuard(): void {
  useEffect(() => {
    const ignore = (event: globalThis.DragEvent): void => {
      if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
    };
    const done = new AbortController();
    addEventListener("dragover", ignore, done);
    addEventListener("drop", ignore, done);
    return () => done.abort();
  }, []);
}

function describe(source: Source | undefined): { name: string; detail: string } | undefined {
  if (!source) return undefined;
  if ("file" in source) return { name: source.name, detail: formatBytes(source.file.size) };
  if ("reference" in source.input) return { name: source.name, detail: "Pulled from its registry" };
  return "upload" in source.input ? { name: source.name, detail: "Uploaded earlier" } : undefined;
}

export function DropZone({ source, disabled, onChoose }: Props): ReactNode {
  const [hovering, setHovering] = useState(false);
  const [refusal, setRefusal] = useState<string>();
  useStrayDropGuard();

  const take = (file: File | undefined): void => {
    setRefusal(undefined);
    if (file) onChoose({ name: file.name, file });
  };
  const hover = (event: DragEvent): void => {
    event.preventDefault();
    setHovering(!disabled);
  };
  const drop = (event: DragEvent): void => {
    event.preventDefault();
    setHovering(false);
    if (disabled) return;
    const reason = refuse(event.dataTransfer);
    if (reason) setRefusal(reason);
    else take(event.dataTransfer.files[0]);
  };

  const chosen = describe(source);
  return (
    <>
      <label
        className={styles.zone}
        data-active={hovering || Boolean(chosen)}
        onDragOver={hover}
        onDragLeave={() => setHovering(false)}
        onDrop={drop}
      >
        <input
          type="file"
          className="unseen"
          onChange={({ currentTarget }) => {
            take(currentTarget.files?.[0]);
            // Choosing the same file again, once rebuilt, must count as a change.
            currentTarget.value = "";
          }}
        />
        <svg className="not-on-phones" viewBox="0 0 24 24" aria-hidden="true">
          <path d={chosen ? "m5 12.5 4.5 4.5L19 7.5" : "M12 15V4M7.5 8.5 12 4l4.5 4.5M4 15v5h16v-5"} />
        </svg>
        <strong>{chosen?.name ?? "Drop a Linux program here"}</strong>
        <span className="muted small">
          {chosen?.detail ?? "Or a Dockerfile, a zip or tar that holds one, or a saved image"}
        </span>
        <span className="button compact">{chosen ? "Choose another file" : "Choose a file"}</span>
      </label>
      {refusal && <Alert>{refusal}</Alert>}
    </>
  );
}
