"use client";

import { useRouter } from "next/navigation";
import { type ReactNode, type SubmitEvent, useEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { formatBytes } from "../../core/summary.ts";
import { Alert, Failed } from "../ui/states.tsx";
import { Catalog } from "./catalog.tsx";
import type { Draft, Source } from "./draft.ts";
import { DropZone } from "./drop-zone.tsx";
import styles from "./launcher.module.css";
import { readDraft } from "./read-draft.ts";
import { Settings } from "./settings.tsx";
import { submit, type Transfer } from "./submit.ts";

function Uploading({ transfer, onStop }: { transfer: Transfer; onStop: () => void }): ReactNode {
  const { sentBytes, totalBytes } = transfer;
  return (
    <div className={styles.uploading}>
      <label className="small">
        Uploading: {formatBytes(sentBytes)} of {formatBytes(totalBytes)}
        <progress value={sentBytes} max={totalBytes} />
      </label>
      <button type="button" className="button compact" onClick={onStop}>
        Stop
      </button>
    </div>
  );
}

/** Puts the keyboard in the first field that needs correcting, unfolding the settings if it is there. */
function focusProblem(form: HTMLFormElement): void {
  const field = form.querySelector<HTMLElement>("[aria-invalid=true]");
  for (const fold of form.querySelectorAll("details")) if (fold.contains(field)) fold.open = true;
  field?.focus();
}

/** The form that starts a run. Whatever goes wrong, what was chosen and typed stays in it. */
export function Launcher({ initial }: { initial: Draft }): ReactNode {
  const router = useRouter();
  const [draft, setDraft] = useState(initial);
  const [checked, setChecked] = useState(false);
  const [sending, setSending] = useState<{ transfer?: Transfer }>();
  const [error, setError] = useState<unknown>();
  const request = useRef<AbortController>(undefined);
  useEffect(() => () => request.current?.abort(), []);

  const reading = readDraft(draft);
  const problems = checked ? reading.problems : {};
  const change = (changes: Partial<Draft>): void => setDraft((current) => ({ ...current, ...changes }));
  const choose = (source: Source): void => change({ source });

  const start = async (event: SubmitEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    flushSync(() => setChecked(true));
    if (!reading.plan) return focusProblem(event.currentTarget);
    request.current = new AbortController();
    const { signal } = request.current;
    setError(undefined);
    setSending({});
    try {
      const run = await submit(reading.plan, signal, (transfer) => setSending({ transfer }));
      router.push(`/runs/${run.id}`);
    } catch (failure) {
      if (!signal.aborted) setError(failure);
      setSending(undefined);
    }
  };

  return (
    <form className={`card ${styles.launcher}`} onSubmit={start} noValidate>
      <fieldset className={styles.sources} disabled={Boolean(sending)}>
        <legend className="unseen">Program</legend>
        <DropZone source={draft.source} onChoose={choose} disabled={Boolean(sending)} />
        <Catalog source={draft.source} onChoose={choose} />
      </fieldset>
      <details open={Boolean(initial.source)}>
        <summary>
          Settings <span className={styles.optional}>(optional)</span>
        </summary>
        <fieldset disabled={Boolean(sending)}>
          <legend className="unseen">Settings</legend>
          <Settings draft={draft} problems={problems} onChange={change} />
        </fieldset>
      </details>
      {problems.source && <Alert>{problems.source}</Alert>}
      {error !== undefined && <Failed error={error} />}
      <div className={styles.actions}>
        <button type="submit" className="button primary" disabled={Boolean(sending)}>
          {sending ? "Starting…" : "Build and benchmark"}
        </button>
        {sending?.transfer ? (
          <Uploading transfer={sending.transfer} onStop={() => request.current?.abort()} />
        ) : (
          <p className="muted small">
            A trial boot finds out whether the program runs to an end or serves, and on which port and in
            which protocol.
          </p>
        )}
      </div>
    </form>
  );
}
