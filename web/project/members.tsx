import type { ReactNode } from "react";
import { Email, type Project, Role } from "../../core/accounts.ts";
import { useProjectData, useSession } from "../account/session.tsx";
import { client } from "../lib/client.ts";
import { Form, Input, RequestButton, Select } from "../ui/form.tsx";
import { Fetched } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";

const ROLES: [Role, string][] = [
  ["member", "member: runs and publishes"],
  ["viewer", "viewer: only reads"],
  ["owner", "owner: also manages"],
];

export function Members({ project: { name, role } }: { project: Project }): ReactNode {
  const { session, refresh } = useSession();
  const members = useProjectData("members", () => client.projects.listMembers(name));
  // An owner may have changed their own role.
  const changed = (): Promise<unknown> => Promise.all([refresh(), members.mutate()]);
  return (
    <section className="card stack">
      <h2>Members</h2>
      <Fetched what="the members" from={members}>
        {(list) => (
          <Table
            label="The project's members"
            rows={list}
            keyOf={({ email }) => email}
            columns={[
              [
                "Email",
                ({ email, invited }) => (invited ? `${email} (joins when the invitation is used)` : email),
              ],
              ["Role", (member) => member.role],
              [
                "",
                ({ email }) =>
                  email === session?.user?.email
                    ? (role !== "owner" ||
                        list.some((it) => it.role === "owner" && it.email !== email && !it.invited)) && (
                        <RequestButton
                          confirm={`Leave "${name}"? Only one of its owners can add you again.`}
                          request={() => client.projects.leave(name).then(() => refresh())}
                        >
                          Leave project
                        </RequestButton>
                      )
                    : role === "owner" && (
                        <RequestButton
                          label={`Remove ${email}`}
                          confirm={`Remove ${email} from "${name}"?`}
                          request={() => client.projects.removeMember(name, email).then(changed)}
                        >
                          Remove
                        </RequestButton>
                      ),
              ],
            ]}
          />
        )}
      </Fetched>
      {role === "owner" && (
        <Form
          action="Add or change"
          schemas={{ email: Email }}
          onSubmit={(field) =>
            client.projects
              .setMember(name, { email: field("email"), role: Role.parse(field("role")) })
              .then(changed)
          }
        >
          <Input label="Member's email" name="email" type="email" />
          <Select label="Role" name="role" options={ROLES} />
        </Form>
      )}
    </section>
  );
}
