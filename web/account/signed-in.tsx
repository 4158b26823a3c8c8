import type { ReactNode } from "react";
import { SWRConfig } from "swr";
import { Failed, Loading } from "../ui/states.tsx";
import { useSession } from "./session.tsx";
import { SignIn } from "./sign-in.tsx";

const OWN_CACHE = { provider: () => new Map() };

/** Asks for a sign-in in place of a page, so that its address is kept. Another project starts the page afresh. */
export function SignedIn({ children }: { children: ReactNode }): ReactNode {
  const { session, project, error, refresh } = useSession();
  if (!session) {
    return (
      <>
        <h1 className="unseen">Unikiln</h1>
        {error ? <Failed error={error} onRetry={() => refresh()} /> : <Loading what="your account" />}
      </>
    );
  }
  if (!session.user) return <SignIn session={session} />;
  return (
    <SWRConfig key={`${session.user.id} ${project?.name}`} value={OWN_CACHE}>
      {children}
    </SWRConfig>
  );
}
