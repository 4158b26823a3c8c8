import { type ReactNode, useState } from "react";
import useSWR from "swr";
import { client } from "../lib/client.ts";
import { Form, Input, RequestButton } from "../ui/form.tsx";
import { Fetched } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { Command } from "../ui/terminal.tsx";
import { useSession } from "./session.tsx";

export function Admin(): ReactNode {
  const { session, refresh } = useSession();
  const users = useSWR("users", () => client.accounts.listUsers());
  const [link, setLink] = useState<{ email: string; url: string }>();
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
            ]}
          />
        )}
      </Fetched>
      <Form
        action="Make a link"
        onSubmit={async (field) =>
          setLink({ email: field("email"), ...(await client.accounts.invite(field("email"))) })
        }
      >
        <Input label="Invite an address, or reset its password" name="email" type="email" />
      </Form>
      {link && <Command label={`Send this to ${link.email}. It works once, within a week`} text={link.url} />}
    </section>
  );
}
