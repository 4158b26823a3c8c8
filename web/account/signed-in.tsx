import { useSearchParams } from "next/navigation";
import { Activity, type ReactNode, useState } from "react";
import { SWRConfig } from "swr";
import { Caution, Failed, Loading } from "../ui/states.tsx";
import { SessionContext, type SessionState, useProjectOf, useSession } from "./session.tsx";
import { SignIn, useReturnFromGitHub } from "./sign-in.tsx";

/** A page that is opened again fetches again, however soon. */
const OWN_CACHE = { provider: () => new Map(), dedupingInterval: 0 };

/** Follows an address that names a project. */
function NamedProject(): ReactNode {
  const { projects, project } = useSession();
  const name = useSearchParams().get("project") ?? undefined;
  const isOwn = projects.some((it) => it.name === name);
  useProjectOf(isOwn ? name : undefined);
  useReturnFromGitHub();
  if (!name || isOwn) return null;
  return (
    <Caution>
      This address is for the project “{name}”, and you are no member of it.{" "}
      {project && `The page shows “${project.name}” instead.`}
    </Caution>
  );
}

/**
 * Asks for a sign-in in place of a page, so that its address is kept. When a sign-in expires the page is only hidden,
 * so that what was typed is there when the same user is back.
 */
export function SignedIn({ children }: { children: ReactNode }): ReactNode {
  const state = useSession();
  const { session, error, refresh } = state;
  const [lastSignedIn, setLastSignedIn] = useState<SessionState>();
  if (session?.user && state !== lastSignedIn) setLastSignedIn(state);
  if (!session) {
    return (
      <>
        <h1 className="unseen">Unikiln</h1>
        {error ? <Failed error={error} onRetry={() => refresh()} /> : <Loading what="your account" />}
      </>
    );
  }
  return (
    <div className="stack">
      {!session.user && <SignIn session={session} hasExpired={lastSignedIn !== undefined} />}
      {lastSignedIn && (
        <SWRConfig key={lastSignedIn.session?.user?.id} value={OWN_CACHE}>
          <SessionContext value={lastSignedIn}>
            <Activity mode={session.user ? "visible" : "hidden"}>
              <NamedProject />
              {children}
            </Activity>
          </SessionContext>
        </SWRConfig>
      )}
    </div>
  );
}
