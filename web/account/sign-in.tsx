import Link from "next/link";
import { useRouter } from "next/navigation";
import { type ReactNode, useEffect } from "react";
import { SignIn as Credentials, type Session } from "../../core/accounts.ts";
import { client } from "../lib/client.ts";
import { Form, Input, Narrow, RequestButton } from "../ui/form.tsx";
import { Alert, Caution } from "../ui/states.tsx";
import { useSession } from "./session.tsx";

/** GitHub's way back says what went wrong in the address. */
const GITHUB_ERRORS: Record<string, string> = {
  signup_disabled: "Sign-up is closed. Ask the admin for an invitation.",
  account_disabled: "This account is disabled. Ask the admin to enable it.",
  account_not_linked: "That address has an account with a password. Sign in with that.",
};

/** GitHub's way back ends at the home page, so the tab remembers where it was. */
const LEFT_FROM = "unikiln.left-from";

async function leaveForGitHub(): Promise<void> {
  if (location.pathname !== "/sign-in") sessionStorage.setItem(LEFT_FROM, location.href);
  location.assign(await client.accounts.signInWithGitHub());
}

export function useReturnFromGitHub(): void {
  const router = useRouter();
  useEffect(() => {
    const address = sessionStorage.getItem(LEFT_FROM);
    sessionStorage.removeItem(LEFT_FROM);
    if (address) router.replace(address);
  }, [router]);
}

function GitHub(): ReactNode {
  const error = new URLSearchParams(location.search).get("error");
  return (
    <>
      {error && (
        <Alert>{GITHUB_ERRORS[error] ?? "GitHub did not sign you in. Try again, or use a password."}</Alert>
      )}
      <RequestButton size="full" request={leaveForGitHub}>
        Continue with GitHub
      </RequestButton>
    </>
  );
}

export function SignIn({ session, hasExpired }: { session: Session; hasExpired: boolean }): ReactNode {
  const { refresh } = useSession();
  return (
    <Narrow>
      <h1>Sign in</h1>
      {hasExpired && <Caution>Your sign-in has expired. Sign in again, and go on where you were.</Caution>}
      {!session.claimed && (
        <Caution>
          This service has no admin yet. To begin, open the one-time link that <code>unikiln up</code> printed
          in its terminal.
        </Caution>
      )}
      <div className="card stack">
        <Form
          action="Sign in"
          layout="column"
          schemas={Credentials.shape}
          onSubmit={async (field) => {
            await client.accounts.signIn({ email: field("email"), password: field("password") });
            await refresh();
          }}
        >
          <Input label="Email" name="email" type="email" autoComplete="username" autoFocus={hasExpired} />
          <Input label="Password" name="password" type="password" autoComplete="current-password" />
        </Form>
        {session.github && <GitHub />}
      </div>
      <p className="muted small">
        {session.signUpOpen ? (
          <Link href="/sign-up">Create an account</Link>
        ) : (
          "For an account, ask the admin for an invitation"
        )}
        . The <Link href="/boards">leaderboards</Link> need none.
      </p>
    </Narrow>
  );
}
