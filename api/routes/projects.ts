import { z } from "zod";
import { Email, Member, NewSecret, Project, Role, Secret, SecretName } from "../../core/accounts.ts";
import { ProjectName, pageOf } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { createProject, listMembers, projectNamed, projectsOf, setMember } from "../accounts/projects.ts";
import { deleteSecret, listSecrets, setSecret } from "../accounts/secrets.ts";
import type { App, Context } from "../context.ts";
import { Done, operationsOf } from "../http/operations.ts";
import { requireWithinProjects } from "../limits.ts";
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

  app.post(
    "/projects/:project/leave",
    operation("account", "leaveProject", "Leave a project, whatever your role", { params, response: DONE }),
    async ({ caller, params }) => {
      await setMember(db, await projectNamed(db, caller, params.project), caller.user.email, null);
      return {};
    },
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
    operation("manage", "setSecret", "Set a secret for the project's runs or builds", {
      description:
        "Without `use`, a secret that exists keeps its own. White space around a single line is dropped.",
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
  const { db, blobs, limits } = context;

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
      await db.transaction().execute(async (tx) => {
        await requireWithinProjects(tx, caller.user, limits);
        if (await createProject(tx, caller.user, name)) return;
        throw new UnikilnError(
          "conflict",
          `The name "${name}" is taken. Choose another, or ask its owner to add you.`,
        );
      });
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
