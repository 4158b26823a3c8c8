import { z } from "zod";
import { Email, Member, NewSecret, Project, Role, Secret, SecretName } from "../../core/accounts.ts";
import { ProjectName, pageOf } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { createProject, listMembers, projectsOf, setMember } from "../accounts/projects.ts";
import { deleteSecret, listSecrets, setSecret } from "../accounts/secrets.ts";
import type { App, Context } from "../context.ts";
import { Done, operationsOf } from "../http/operations.ts";
import { collectBlobs, deleteProject } from "../store/deletion.ts";

const operation = operationsOf("projects");
const params = z.object({ project: ProjectName });
const DONE = { 200: Done };

function memberRoutes(app: App, { db }: Context): void {
  const member = params.extend({ email: Email });

  app.get(
    "/projects/:project/members",
    operation("read", "listMembers", "List the members", { params, response: { 200: pageOf(Member) } }),
    async ({ project }) => ({ items: await listMembers(db, project), next: null }),
  );

  app.put(
    "/projects/:project/members/:email",
    operation("manage", "setMember", "Add a member, or change a role", {
      params: member,
      body: z.strictObject({ role: Role }),
      response: DONE,
    }),
    ({ project, params, body }) => setMember(db, project, params.email, body.role).then(() => ({})),
  );

  app.delete(
    "/projects/:project/members/:email",
    operation("manage", "removeMember", "Remove a member", { params: member, response: DONE }),
    ({ project, params }) => setMember(db, project, params.email, null).then(() => ({})),
  );
}

function secretRoutes(app: App, { db, key }: Context): void {
  const secret = params.extend({ name: SecretName });

  app.get(
    "/projects/:project/secrets",
    operation("read", "listSecrets", "List the secrets' names", {
      params,
      response: { 200: pageOf(Secret) },
    }),
    async ({ project }) => ({ items: await listSecrets(db, project), next: null }),
  );

  app.put(
    "/projects/:project/secrets/:name",
    operation("manage", "setSecret", "Set a secret, which every run of the project then gets", {
      params: secret,
      body: NewSecret,
      response: DONE,
    }),
    ({ project, params, body }) =>
      setSecret(db, key, project, { name: params.name, ...body }).then(() => ({})),
  );

  app.delete(
    "/projects/:project/secrets/:name",
    operation("manage", "deleteSecret", "Delete a secret", { params: secret, response: DONE }),
    ({ project, params }) => deleteSecret(db, project, params.name).then(() => ({})),
  );
}

export function projectRoutes(app: App, context: Context): void {
  const { db, blobs } = context;

  app.get(
    "/projects",
    operation("user", "listProjects", "List your projects, in the order joined", {
      response: { 200: pageOf(Project) },
    }),
    async ({ caller }) => ({ items: await projectsOf(db, caller).execute(), next: null }),
  );

  app.post(
    "/projects",
    operation("account", "createProject", "Create a project, and own it", {
      body: z.strictObject({ name: ProjectName }),
      response: { 201: Project },
    }),
    async ({ caller, body: { name } }, reply) => {
      if (!(await db.transaction().execute((tx) => createProject(tx, caller.user, name)))) {
        throw new UnikilnError(
          "conflict",
          `The name "${name}" is taken. Choose another, or ask its owner to add you.`,
        );
      }
      return reply.code(201).send({ name, role: "owner" });
    },
  );

  app.delete(
    "/projects/:project",
    operation("manage", "deleteProject", "Delete a project and all that it holds", {
      params,
      response: DONE,
    }),
    async ({ project }) => {
      await deleteProject(db, project);
      await collectBlobs(db, blobs);
      return {};
    },
  );

  memberRoutes(app, context);
  secretRoutes(app, context);
}
