import { type ReactNode, useState } from "react";
import useSWR from "swr";
import { type IssuedToken, NewToken, Scope, type Token } from "../../core/accounts.ts";
import { client } from "../lib/client.ts";
import { Form, Input, RequestButton, Select } from "../ui/form.tsx";
import { Empty, Fetched } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { Command } from "../ui/terminal.tsx";
import { Time } from "../ui/time.tsx";
import { useSession } from "./session.tsx";

const SCOPES: [Scope, string][] = [
  ["write", "write: start runs"],
  ["read", "read only"],
  ["manage", "manage: all you can"],
];
const LIFETIMES = ["30", "90", "365"].map((days): [string, string] => [days, `${days} days`]);

function TokenTable({
  tokens,
  revoke,
}: {
  tokens: Token[];
  revoke(id: string): Promise<unknown>;
}): ReactNode {
  return (
    <Table
      label="Your tokens"
      rows={tokens}
      keyOf={({ id }) => id}
      columns={[
        [
          "Name",
          ({ name, parent }) => {
            const maker = tokens.find(({ id }) => id === parent);
            return maker ? `${name} (made by ${maker.name})` : name;
          },
        ],
        ["Scope", ({ scope }) => scope],
        ["Project", ({ project }) => project ?? "All"],
        ["Last used", ({ usedAt }) => (usedAt ? <Time at={usedAt} /> : "Never")],
        [
          "Expires",
          ({ expiresAt }) => (new Date(expiresAt) < new Date() ? "Expired" : <Time at={expiresAt} />),
        ],
        [
          "",
          ({ id, name }) => (
            <RequestButton
              label={`Revoke ${name}`}
              confirm={`Revoke "${name}"? Whatever uses it, or a token that it made, will stop working.`}
              request={() => revoke(id)}
            >
              Revoke
            </RequestButton>
          ),
        ],
      ]}
    />
  );
}

export function Tokens(): ReactNode {
  const { projects, project } = useSession();
  const tokens = useSWR("tokens", () => client.accounts.listTokens());
  const [issued, setIssued] = useState<IssuedToken>();

  async function create(field: (name: string) => string): Promise<void> {
    const limits = {
      scope: Scope.parse(field("scope")),
      project: field("project") || undefined,
      days: Number(field("days")),
    };
    setIssued(await client.accounts.createToken({ name: field("name"), ...limits }));
    await tokens.mutate();
  }
  const revoke = (id: string): Promise<unknown> =>
    client.accounts.revokeToken(id).then(() => tokens.mutate());

  return (
    <section className="card stack">
      <h2>API tokens</h2>
      <Fetched what="the tokens" from={tokens}>
        {(list) =>
          list.length === 0 ? (
            <Empty>No tokens yet. CI needs one, in $UNIKILN_TOKEN.</Empty>
          ) : (
            <TokenTable tokens={list} revoke={revoke} />
          )
        }
      </Fetched>
      {issued && tokens.data?.some(({ id }) => id === issued.id) && (
        <Command label="Copy your new token now: it is not shown again" text={issued.token} />
      )}
      <Form action="Create token" schemas={{ name: NewToken.shape.name }} onSubmit={create}>
        <Input label="Token name" name="name" maxLength={255} />
        <Select label="Scope" name="scope" options={SCOPES} />
        <Select
          key={project?.name}
          label="For project"
          name="project"
          defaultValue={project?.name}
          options={[...projects.map(({ name }): [string, string] => [name, name]), ["", "All of mine"]]}
        />
        <Select label="Lasts" name="days" defaultValue="90" options={LIFETIMES} />
      </Form>
    </section>
  );
}
