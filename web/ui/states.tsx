/** What a page shows in place of its content. */
import Link from "next/link";
import type { ReactNode } from "react";
import { explain } from "../lib/client.ts";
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

export function Failed({ error, onRetry }: { error: unknown; onRetry?: () => void }): ReactNode {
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

export function NotFound({ what }: { what: string }): ReactNode {
  return (
    <div className="stack">
      <h1>There is no such {what}</h1>
      <p className="muted">Check the address, or look for it among this service's runs.</p>
      <div className="row">
        <Link className="button primary" href="/runs">
          See the history
        </Link>
        <Link className="button" href="/">
          Start a run
        </Link>
      </div>
    </div>
  );
}

interface FetchedProps<Data> {
  what: string;
  from: { data?: Data; error?: unknown; mutate(): unknown };
  children(data: Data): ReactNode;
}

/** Content once it has been fetched, and until then why there is none. */
export function Fetched<Data>({
  what,
  from: { data, error, mutate },
  children,
}: FetchedProps<Data>): ReactNode {
  return (
    <>
      {error !== undefined && <Failed error={error} onRetry={() => mutate()} />}
      {data !== undefined ? children(data) : error === undefined && <Loading what={what} />}
    </>
  );
}
