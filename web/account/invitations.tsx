import { type ReactNode, useState } from "react";
import useSWR from "swr";
import { Email } from "../../core/accounts.ts";
import { client } from "../lib/client.ts";
import { Form, Input, RequestButton } from "../ui/form.tsx";
import { Empty, Fetched } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { Command } from "../ui/terminal.tsx";
import { Time } from "../ui/time.tsx";

export const INVITATIONS = "invitations";

export function Invitations(): ReactNode {
  const invitations = useSWR(INVITATIONS, () => client.accounts.listInvitations());
  const [link, setLink] = useState<{ email: string; url: string; expiresAt: string }>();
  const changed = (): Promise<unknown> => invitations.mutate();

  async function invite(field: (name: string) => string): Promise<void> {
    const made = await client.accounts.invite(field("email"));
    setLink({ ...made, email: Email.parse(field("email")) });
    await changed();
  }
  const isOpen = invitations.data?.some((it) => it.email === link?.email && it.expiresAt === link.expiresAt);
  return (
    <section className="card stack">
      <h2>Invitations and password resets</h2>
      <p className="muted small">
        A reset takes effect when its link is used, and then ends the account's sessions and tokens.
      </p>
      <Fetched what="the links" from={invitations}>
        {(list) =>
          list.length === 0 ? (
            <Empty>No link is open.</Empty>
          ) : (
            <Table
              label="Open links"
              rows={list}
              keyOf={({ email }) => email}
              columns={[
                ["Email", ({ email }) => email],
                ["The link", ({ hasAccount }) => (hasAccount ? "Sets the password" : "Creates the account")],
                ["Expires", ({ expiresAt }) => <Time at={expiresAt} />],
                [
                  "",
                  ({ email }) => (
                    <RequestButton
                      label={`Withdraw the link for ${email}`}
                      request={() => client.accounts.withdrawInvitation(email).then(changed)}
                    >
                      Withdraw
                    </RequestButton>
                  ),
                ],
              ]}
            />
          )
        }
      </Fetched>
      <Form action="Make a link" schemas={{ email: Email }} onSubmit={invite}>
        <Input label="Invite an address, or reset its password" name="email" type="email" />
      </Form>
      {link && isOpen && (
        <Command label={`Send this to ${link.email}. It works once, within a week`} text={link.url} />
      )}
    </section>
  );
}
