import type { ReactNode } from "react";
import useSWR, { useSWRConfig } from "swr";
import type { Account } from "../../core/accounts.ts";
import { client } from "../lib/client.ts";
import { RequestButton } from "../ui/form.tsx";
import { Fetched } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { INVITATIONS } from "./invitations.tsx";
import { useSession } from "./session.tsx";

export function Admin(): ReactNode {
  const { session, refresh } = useSession();
  const users = useSWR("users", () => client.accounts.listUsers());
  const { mutate } = useSWRConfig();
  async function toggle({ email, disabled }: Account): Promise<void> {
    await client.accounts.setDisabled(email, { disabled: !disabled });
    await Promise.all([users.mutate(), mutate(INVITATIONS)]);
  }
  const open = Boolean(session?.signUpOpen);
  return (
    <section className="card stack">
      <h2>Who may use this service</h2>
      <div className="row apart">
        <p>
          {open
            ? "Sign-up is open: anyone who reaches this page can run programs here."
            : "Sign-up is closed."}
        </p>
        <RequestButton request={() => client.accounts.setSignUp({ open: !open }).then(() => refresh())}>
          {open ? "Close sign-up" : "Open sign-up"}
        </RequestButton>
      </div>
      <Fetched what="the accounts" from={users}>
        {(list) => (
          <Table
            label="Accounts"
            rows={list}
            keyOf={({ id }) => id}
            columns={[
              ["Email", ({ email }) => email],
              ["Kind", ({ admin }) => (admin ? "Admin" : "User")],
              ["State", ({ disabled }) => (disabled ? "Disabled" : "Enabled")],
              [
                "",
                (account) => {
                  const action = account.disabled ? "Enable" : "Disable";
                  const question = `Disable ${account.email}? Its sessions and tokens end for good. Its projects stay.`;
                  return (
                    account.id !== session?.user?.id && (
                      <RequestButton
                        label={`${action} ${account.email}`}
                        confirm={account.disabled ? undefined : question}
                        request={() => toggle(account)}
                      >
                        {action}
                      </RequestButton>
                    )
                  );
                },
              ],
            ]}
          />
        )}
      </Fetched>
    </section>
  );
}
