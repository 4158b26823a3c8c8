import type { ReactNode } from "react";
import useSWR from "swr";
import { type Project, SecretUse } from "../../core/accounts.ts";
import { client } from "../lib/client.ts";
import { Form, Input, RequestButton, Select, TextArea } from "../ui/form.tsx";
import { Empty, Fetched } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { Time } from "../ui/time.tsx";

const USES: Record<SecretUse, string> = {
  env: "Environment variable",
  header: "Request header",
  build: "Build secret",
  registry: "Registry login",
};

export function Secrets({ project }: { project: Project }): ReactNode {
  const secrets = useSWR("secrets", () => client.projects.listSecrets(project.name));
  const changed = (): Promise<unknown> => secrets.mutate();
  const set = (field: (name: string) => string): Promise<unknown> =>
    client.projects
      .setSecret(project.name, field("name").trim(), {
        use: SecretUse.parse(field("use")),
        // A form sends each line break as CR LF.
        value: field("value").replaceAll("\r\n", "\n"),
      })
      .then(changed);
  return (
    <section className="card stack">
      <h2>Secrets</h2>
      <p className="muted small">
        Every run or build of this project gets these. A registry login is USER:PASSWORD, named after the
        host. They cannot be read back, and are kept out of images, logs and results.
      </p>
      <Fetched what="the secrets" from={secrets}>
        {(list) =>
          list.length === 0 ? (
            <Empty>No secrets yet.</Empty>
          ) : (
            <Table
              label="The project's secrets"
              rows={list}
              keyOf={({ name }) => name}
              columns={[
                ["Name", ({ name }) => <code>{name}</code>],
                ["Given as", ({ use }) => USES[use]],
                ["Set", ({ updatedAt }) => <Time at={updatedAt} />],
                [
                  "",
                  ({ name }) =>
                    project.role === "owner" && (
                      <RequestButton
                        label={`Delete ${name}`}
                        confirm={`Delete the secret ${name}?`}
                        request={() => client.projects.deleteSecret(project.name, name).then(changed)}
                      >
                        Delete
                      </RequestButton>
                    ),
                ],
              ]}
            />
          )
        }
      </Fetched>
      {project.role === "owner" && (
        <Form action="Set secret" onSubmit={set}>
          <Input label="Secret's name" name="name" />
          <TextArea label="Value" name="value" />
          <Select label="Given as" name="use" options={Object.entries(USES)} />
        </Form>
      )}
    </section>
  );
}
