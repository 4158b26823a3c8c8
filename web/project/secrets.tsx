import { type ReactNode, useState } from "react";
import { z } from "zod";
import { NewSecret, type Project, type Secret, SecretName, SecretUse } from "../../core/accounts.ts";
import { useProjectData } from "../account/session.tsx";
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

const SCHEMAS = { name: z.string().trim().pipe(SecretName), value: NewSecret.shape.value };

interface FormProps {
  project: Project;
  secrets: Secret[];
  changed(): Promise<unknown>;
}

function SecretForm({ project, secrets, changed }: FormProps): ReactNode {
  const [name, setName] = useState("");
  // Only a use that was picked is sent. Otherwise the secret keeps its own, even one that this page has not heard of.
  const [picked, setPicked] = useState<SecretUse>();
  async function set(field: (name: string) => string): Promise<void> {
    // A form sends each line break as CR LF.
    const value = field("value").replaceAll("\r\n", "\n");
    await client.projects.setSecret(project.name, name.trim(), { use: picked, value });
    setName("");
    setPicked(undefined);
    await changed();
  }
  return (
    <Form action="Set secret" schemas={SCHEMAS} onSubmit={set}>
      <Input
        label="Secret's name"
        name="name"
        value={name}
        onChange={({ target }) => setName(target.value)}
      />
      <TextArea label="Value" name="value" />
      <Select
        label="Given as"
        options={Object.entries(USES)}
        value={picked ?? secrets.find((secret) => secret.name === name.trim())?.use ?? "env"}
        onChange={({ target }) => setPicked(SecretUse.parse(target.value))}
      />
    </Form>
  );
}

export function Secrets({ project }: { project: Project }): ReactNode {
  const secrets = useProjectData("secrets", () => client.projects.listSecrets(project.name));
  const changed = (): Promise<unknown> => secrets.mutate();
  return (
    <section className="card stack">
      <h2>Secrets</h2>
      <p className="muted small">
        Every run or build of this project gets these. A registry login is USER:PASSWORD, named after the
        host. They cannot be read back, and are kept out of images, logs and results. A request header keeps
        the project's runs of servers off the leaderboards.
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
        <SecretForm project={project} secrets={secrets.data ?? []} changed={changed} />
      )}
    </section>
  );
}
