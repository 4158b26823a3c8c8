"use client";

import { type ReactNode, useState } from "react";
import { PasswordChange } from "../../core/accounts.ts";
import { client } from "../lib/client.ts";
import { Form, Input, RequestButton } from "../ui/form.tsx";
import { Admin } from "./admin.tsx";
import { Invitations } from "./invitations.tsx";
import { useSession } from "./session.tsx";
import { NewPassword } from "./sign-up.tsx";
import { Tokens } from "./tokens.tsx";

function Password(): ReactNode {
  const [changed, setChanged] = useState(false);
  const change = async (field: (name: string) => string): Promise<void> => {
    setChanged(false);
    await client.accounts.changePassword({ current: field("current"), password: field("password") });
    setChanged(true);
  };
  return (
    <section className="card stack">
      <h2>Password</h2>
      <Form action="Change password" schemas={PasswordChange.shape} onSubmit={change}>
        <Input label="Current password" name="current" type="password" autoComplete="current-password" />
        <NewPassword label="New one" />
      </Form>
      {changed && (
        <p role="status">
          It is changed, and your other browsers are signed out. Your tokens still work: revoke any that you
          doubt.
        </p>
      )}
    </section>
  );
}

export function AccountPage(): ReactNode {
  const { session } = useSession();
  return (
    <div className="stack">
      <h1>Account</h1>
      <div className="row apart">
        <p className="muted">Signed in as {session?.user?.email}</p>
        {/* Loading a page afresh leaves nothing of the account in this tab. */}
        <RequestButton
          navigates
          request={() => client.accounts.signOut().then(() => location.assign("/sign-in"))}
        >
          Sign out
        </RequestButton>
      </div>
      <Tokens />
      <Password />
      {session?.user?.admin && <Admin />}
      {session?.user?.admin && <Invitations />}
    </div>
  );
}
