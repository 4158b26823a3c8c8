"use client";

/** What a page shows in place of its content. */
import Link from "next/link";
import { type ReactNode, useEffect } from "react";
import { ForMembers, useSession } from "../account/session.tsx";
import { explain, isSignedOut, isUnknownId } from "../lib/client.ts";
import { Prose } from "./prose.tsx";
import styles from "./states.module.css";

export function Loading({ what }: { what: string }): ReactNode {
  return (
    <p className={styles.placeholder} role="status">
      Loading {what}…
    </p>
  );
}

export function Empty({ children }: { children: ReactNode }): ReactNode {
  return <p className={styles.placeholder}>{children}</p>;
}

export function Caution({ children }: { children: ReactNode }): ReactNode {
  return <div className={styles.caution}>{children}</div>;
}

export function Alert({ children }: { children: ReactNode }): ReactNode {
  return (
    <div className={styles.alert} role="alert">
      {children}
    </div>
  );
}

/** Every failed request is shown here, so this is also where an expired sign-in is noticed. */
export function Failed({ error, onRetry }: { error: unknown; onRetry?: () => void }): ReactNode {
  const { refresh } = useSession();
  useEffect(() => {
    if (isSignedOut(error)) void refresh();
  }, [error, refresh]);
  return (
    <Alert>
      <div className="row apart">
        <p>
          <Prose text={explain(error)} />
        </p>
        {onRetry && (
          <button type="button" className="button compact" onClick={onRetry}>
            Try again
          </button>
        )}
      </div>
    </Alert>
  );
}

/** Keeps a notice in view, however far down the page the reader is. */
export function InView({ children }: { children: ReactNode }): ReactNode {
  return <div className={styles.inView}>{children}</div>;
}

export function NotFound({ what }: { what: string }): ReactNode {
  return (
    <div className="stack">
      <h1>There is no such {what}</h1>
      <p className="muted">Check the address, or look for it among this service's runs.</p>
      <div className="row">
        <Link className="button primary" href="/runs">
          See the history
        </Link>
        <ForMembers>
          <Link className="button" href="/">
            Start a run
          </Link>
        </ForMembers>
      </div>
    </div>
  );
}

interface FetchedProps<Data> {
  what: string;
  from: { data?: Data; error?: unknown; mutate(): unknown };
  children(data: Data): ReactNode;
}

/** Content once it has been fetched, and until then why there is none. It outlasts an outage, but not its deletion. */
export function Fetched<Data>({
  what,
  from: { data, error, mutate },
  children,
}: FetchedProps<Data>): ReactNode {
  return (
    <>
      {error !== undefined && (
        <InView>
          <Failed error={error} onRetry={() => mutate()} />
        </InView>
      )}
      {data !== undefined && !isUnknownId(error)
        ? children(data)
        : error === undefined && <Loading what={what} />}
    </>
  );
}
