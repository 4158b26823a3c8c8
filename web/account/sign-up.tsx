"use client";

import Link from "next/link";
import { useRouter } from "next/navigation";
import { type ReactNode, useSyncExternalStore } from "react";
import useSWRImmutable from "swr/immutable";
import { Email, MIN_PASSWORD_LENGTH, Password } from "../../core/accounts.ts";
import { UnikilnError } from "../../core/errors.ts";
import { client } from "../lib/client.ts";
import { Form, Input, Narrow } from "../ui/form.tsx";
import { Caution, Fetched } from "../ui/states.tsx";
import { useSession } from "./session.tsx";

function onHashChange(changed: () => void): () => void {
  addEventListener("hashchange", changed);
  return () => removeEventListener("hashchange", changed);
}

export function NewPassword({ label }: { label: string }): ReactNode {
  return (
    <Input
      label={`${label} (${MIN_PASSWORD_LENGTH} characters or more)`}
      name="password"
      type="password"
      autoComplete="new-password"
      minLength={MIN_PASSWORD_LENGTH}
    />
  );
}

export function SignUp(): ReactNode {
  const { session, error, refresh } = useSession();
  const router = useRouter();
  const fragment = new URLSearchParams(
    useSyncExternalStore(
      onHashChange,
      () => location.hash.slice(1),
      () => "",
    ),
  );
  const [invitation, email] = [fragment.get("invitation") ?? undefined, fragment.get("email") ?? undefined];
  const link = useSWRImmutable(
    invitation && ["invitation", invitation],
    () => client.accounts.checkInvitation(String(invitation)).then(() => true),
    { shouldRetryOnError: false },
  );

  const submit = async (field: (name: string) => string): Promise<void> => {
    await client.accounts.signUp({ email: field("email"), password: field("password"), invitation });
    await refresh();
    router.replace("/");
    await link.mutate(undefined, { revalidate: false });
  };
  if (link.error instanceof UnikilnError && ["forbidden", "invalid_request"].includes(link.error.code)) {
    return (
      <Narrow>
        <h1>This link no longer works</h1>
        <p>
          It has been used, has expired or was withdrawn. <Link href="/sign-in">Sign in</Link>, or ask the
          admin for a new one.
        </p>
      </Narrow>
    );
  }
  return (
    <Narrow>
      <h1>
        {email ? "Choose your password" : invitation ? "Create the admin's account" : "Create an account"}
      </h1>
      <Fetched
        what="the form"
        from={invitation ? link : { data: session?.signUpOpen, error, mutate: refresh }}
      >
        {(isWelcome) =>
          isWelcome ? (
            <div className="card">
              <Form
                action="Continue"
                layout="column"
                schemas={{ email: Email, password: Password }}
                onSubmit={submit}
              >
                <Input
                  label="Email"
                  name="email"
                  type="email"
                  autoComplete="username"
                  key={email}
                  defaultValue={email}
                  readOnly={Boolean(email)}
                />
                <NewPassword label="Password" />
              </Form>
            </div>
          ) : (
            <Caution>Sign-up is closed. Ask the admin for an invitation.</Caution>
          )
        }
      </Fetched>
      <p className="muted small">
        No mail is sent to this address. If you have a password already, <Link href="/sign-in">sign in</Link>.
      </p>
    </Narrow>
  );
}
