"use client";

import Link from "next/link";
import { useRouter } from "next/navigation";
import { type ReactNode, type SubmitEvent, useEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import type { Run, RunLimits } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { formatBytes } from "../../core/summary.ts";
import { useMayWrite, useSession } from "../account/session.tsx";
import { client } from "../lib/client.ts";
import { Alert, Empty, Failed } from "../ui/states.tsx";
import { Catalog } from "./catalog.tsx";
import { type Draft, type Source, sourceOf } from "./draft.ts";
import { DropZone } from "./drop-zone.tsx";
import styles from "./launcher.module.css";
import { OFFERS, type Offer } from "./offers.ts";
import { OtherSources } from "./other-sources.tsx";
import { readDraft } from "./read-draft.ts";
import { Settings } from "./settings.tsx";
import { Sent, submit, type Transfer } from "./submit.ts";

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

const MARKED = "[aria-invalid=true], [data-invalid]";

/** Puts the keyboard in the first field that matches, unfolding whatever holds it. */
function reveal(form: HTMLFormElement | null, selector: string): void {
  const found = form?.querySelector<HTMLElement>(selector) ?? null;
  for (const fold of form?.querySelectorAll("details") ?? []) if (fold.contains(found)) fold.open = true;
  const control = found?.querySelector<HTMLElement>("input, select, textarea, button") ?? found;
  control?.focus();
  control?.scrollIntoView({ block: "center" });
}

const named = (field: string): string => `[data-field="${CSS.escape(field)}"]`;

interface Props {
  initial: Draft;
  /** The field to open at: a setting's name, `files` or `pasted`. */
  field?: string;
}

/** Whatever goes wrong, what was chosen and typed stays. Nothing is uploaded until every field has been checked. */
function LaunchForm({ initial, field }: Props): ReactNode {
  const router = useRouter();
  const form = useRef<HTMLFormElement>(null);
  const [draft, setDraft] = useState(initial);
  // These are fetched at each try, and until the first no field is marked.
  const [limits, setLimits] = useState<RunLimits>();
  const [sending, setSending] = useState<{ transfer?: Transfer }>();
  const [error, setError] = useState<unknown>();
  const request = useRef<AbortController>(undefined);
  const sent = useRef(new Map<string | undefined, Sent>());
  const project = useSession().project?.name;
  useEffect(() => () => request.current?.abort(), []);
  useEffect(() => {
    if (field) reveal(form.current, named(field));
  }, [field]);

  const problems = limits ? readDraft(draft, limits).problems : {};
  const change = (changes: Partial<Draft>): void => setDraft((current) => ({ ...current, ...changes }));
  const choose = (source: Source): void =>
    setDraft((current) => ({ ...current, source, pasted: current.pasted && { text: current.pasted.text } }));

  function accept(offer: Offer): void {
    flushSync(() => change(offer.apply(draft)));
    reveal(form.current, named(offer.field));
  }

  /** Gives the new run, unless a field must be corrected first. */
  async function launch(signal: AbortSignal): Promise<Run | undefined> {
    const current = await client.getLimits({ signal });
    flushSync(() => setLimits(current));
    const { plan } = readDraft(draft, current);
    if (!plan) return void reveal(form.current, MARKED);
    setSending({});
    const earlier = sent.current.get(project) ?? new Sent();
    sent.current.set(project, earlier);
    return submit(plan, earlier, signal, (transfer) => setSending({ transfer }));
  }

  async function start(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    if (request.current) return;
    request.current = new AbortController();
    const { signal } = request.current;
    setError(undefined);
    try {
      const run = await launch(signal);
      if (run) return router.push(`/runs/${run.id}`);
    } catch (failure) {
      if (!signal.aborted) setError(failure);
      // The service clears out an upload that no build has used.
      if (failure instanceof UnikilnError && failure.code === "not_found") sent.current.delete(project);
    }
    request.current = undefined;
    setSending(undefined);
  }

  const isSending = sending !== undefined;
  return (
    <form ref={form} className="card stack" onSubmit={start} noValidate>
      <fieldset className={styles.sources} disabled={isSending}>
        <legend className="unseen">Program</legend>
        <div className="stack tight">
          <DropZone source={sourceOf(draft)} onChoose={choose} disabled={isSending} />
          <OtherSources
            pasted={draft.pasted?.text ?? ""}
            onPaste={(pasted) => change({ pasted })}
            onChoose={choose}
          />
        </div>
        <Catalog source={sourceOf(draft)} onChoose={choose} />
      </fieldset>
      <details open={Boolean(initial.source)}>
        <summary>
          Settings <span className={styles.optional}>(optional)</span>
        </summary>
        <fieldset disabled={isSending}>
          <legend className="unseen">Settings</legend>
          <Settings draft={draft} problems={problems} onChange={change} />
        </fieldset>
      </details>
      <div className={styles.actions}>
        {error !== undefined ? (
          <Failed error={error} />
        ) : (
          Object.keys(problems).length > 0 && (
            <Alert>{problems.source ?? "Correct what is marked under Settings."}</Alert>
          )
        )}
        <button type="submit" className="button primary" aria-disabled={isSending}>
          {isSending ? "Starting…" : "Build and benchmark"}
        </button>
        {sending?.transfer ? (
          <Uploading transfer={sending.transfer} onStop={() => request.current?.abort()} />
        ) : (
          <p className={`muted small not-on-phones ${styles.hint}`}>
            A trial boot finds out whether the program runs to an end or serves, and on which port and in
            which protocol.
          </p>
        )}
      </div>
      <p className="row small">
        <span className="muted">It can also:</span>
        {OFFERS.map((offer) => (
          <button
            key={offer.field}
            type="button"
            className="button compact"
            disabled={isSending}
            onClick={() => accept(offer)}
          >
            {offer.label}
          </button>
        ))}
      </p>
    </form>
  );
}

/** The form that starts a run in the tab's project, or else why the user cannot. */
export function Launcher(props: Props): ReactNode {
  const { project } = useSession();
  if (useMayWrite()) return <LaunchForm {...props} />;
  return (
    <Empty>
      {project ? (
        <>
          As a viewer of “{project.name}” you can <Link href="/runs">read its runs</Link>, but not start one.
          Ask <Link href="/project">one of its owners</Link> to make you a member.
        </>
      ) : (
        <>
          A run belongs to a project, and you have none. <Link href="/project">Create one</Link>.
        </>
      )}
    </Empty>
  );
}
