import Link from "next/link";
import type { ReactNode } from "react";
import type { Session } from "../../core/accounts.ts";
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

function GitHub(): ReactNode {
  const error = new URLSearchParams(location.search).get("error");
  return (
    <>
      {error && (
        <Alert>{GITHUB_ERRORS[error] ?? "GitHub did not sign you in. Try again, or use a password."}</Alert>
      )}
      <RequestButton
        size="full"
        request={async () => location.assign(await client.accounts.signInWithGitHub())}
      >
        Continue with GitHub
      </RequestButton>
    </>
  );
}

export function SignIn({ session }: { session: Session }): ReactNode {
  const { refresh } = useSession();
  return (
    <Narrow>
      <h1>Sign in</h1>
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
          onSubmit={async (field) => {
            await client.accounts.signIn({ email: field("email"), password: field("password") });
            await refresh();
          }}
        >
          <Input label="Email" name="email" type="email" autoComplete="username" />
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
