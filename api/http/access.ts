/**
 * Who may call what. Every route declares its access, and one hook holds it before any body is read.
 * A route that declares none stops the service from starting.
 */
import { fromNodeHeaders } from "better-auth/node";
import type { FastifyRequest, RouteOptions } from "fastify";
import { includes, type Role, SCOPE_OF, Scope } from "../../core/accounts.ts";
import { API_PREFIX, Id, ProjectName } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { type Project, projectNamed, projectsOf } from "../accounts/projects.ts";
import { type Caller, callerOfToken } from "../accounts/tokens.ts";
import { enabledUsers } from "../accounts/users.ts";
import type { App, Context } from "../context.ts";
import { noSuch } from "../store/jobs.ts";

/**
 * - `user`: anyone signed in, or any token.
 * - `account`: a session, or a token that is limited in neither scope nor project. `admin`: the same, of an admin.
 * - A scope: that much in one project, which is that of the job or matrix `:id`, or else the one named `project`.
 * - `worker`: the workers' routes check their own keys.
 */
export type Access = "anyone" | "user" | "account" | "admin" | Scope | "worker";

declare module "fastify" {
  interface FastifyContextConfig {
    access?: Access;
  }
  interface FastifyRequest {
    /** Set unless the access is `anyone` or `worker`. */
    caller: Caller;
    /** Set where the access is a scope. */
    project: Project;
  }
}

/** Undefined for a stranger. A bad token is refused, not taken for none. */
export async function identify({ db, auth }: Context, request: FastifyRequest): Promise<Caller | undefined> {
  const { authorization, cookie } = request.headers;
  const token = /^Bearer +(.*)$/i.exec(authorization ?? "")?.[1];
  if (token !== undefined) return callerOfToken(db, token);
  const session = cookie && (await auth.api.getSession({ headers: fromNodeHeaders({ cookie }) }));
  const user = session && (await enabledUsers(db).where("id", "=", session.user.id).executeTakeFirst());
  return user ? { user, scope: "manage", projectId: null, tokenId: null } : undefined;
}

async function findProject({ db }: Context, request: FastifyRequest): Promise<Project & { role: Role }> {
  const { id, project } = { ...(request.query as object), id: undefined, ...(request.params as object) } as {
    id?: string;
    project?: unknown;
  };
  const reachable = projectsOf(db, request.caller).limit(1);
  const malformed = (field: string, fault: { message: string } | undefined): UnikilnError =>
    new UnikilnError("invalid_request", `Correct the request. ${field}: ${fault?.message}.`);

  if (id !== undefined) {
    const { error } = Id.safeParse(id);
    if (error) throw malformed("id", error.issues[0]);
    const isUnder = (path: string) => request.routeOptions.url?.startsWith(`${API_PREFIX}/${path}/`);
    const kind = isUnder("builds") ? "build" : isUnder("matrices") ? "matrix" : "run";
    const job = kind === "matrix" ? db.selectFrom("matrices").select("build_id").where("id", "=", id) : id;
    const owner = db.selectFrom("jobs").select("project_id").where("id", "=", job);
    return reachable.where("projects.id", "=", owner).executeTakeFirstOrThrow(() => noSuch(kind, id));
  }
  if (project === undefined) {
    return reachable.executeTakeFirstOrThrow(
      () => new UnikilnError("not_found", "You have no project. Create one, or ask an owner to add you."),
    );
  }
  const { data: name, error } = ProjectName.safeParse(project);
  if (error) throw malformed("project", error.issues[0]);
  return projectNamed(db, request.caller, name);
}

function requireScope(caller: Caller, needed: Scope): void {
  if (includes(caller.scope, needed)) return;
  throw new UnikilnError(
    "forbidden",
    `This takes a token with the scope ${needed}, and this one has ${caller.scope}. Make one on the Account page.`,
  );
}

export async function authorise(context: Context, request: FastifyRequest): Promise<void> {
  const { access } = request.routeOptions.config;
  if (request.is404 || access === "anyone" || access === "worker") return;
  const caller = await identify(context, request);
  if (!caller) {
    throw new UnikilnError("unauthorized", "Sign in, or send a token as `Authorization: Bearer TOKEN`.");
  }
  request.caller = caller;
  if (access === "user") return;

  if (access === "account" || access === "admin") {
    requireScope(caller, "manage");
    if (caller.projectId !== null) {
      throw new UnikilnError("forbidden", "This token is for one project. Sign in, or use one for all.");
    }
    if (access === "admin" && !caller.user.admin) {
      throw new UnikilnError("forbidden", "Only this service's admin may do that. Ask them.");
    }
    return;
  }

  const needed = Scope.parse(access);
  const { role, ...project } = await findProject(context, request);
  requireScope(caller, needed);
  if (!includes(SCOPE_OF[role], needed)) {
    throw new UnikilnError(
      "forbidden",
      `A ${role} of "${project.name}" may not do that. Ask one of its owners.`,
    );
  }
  request.project = project;
}

export function guardRoutes(app: App, context: Context): void {
  app.decorateRequest("caller");
  app.decorateRequest("project");
  const routes: RouteOptions[] = [];
  app.addHook("onRoute", (route) => void routes.push(route));
  app.addHook("onReady", async () => {
    const open = routes.find(({ config }) => !config?.access);
    if (open) throw new Error(`The route ${open.method} ${open.url} declares no access.`);
  });
  app.addHook("onRequest", (request) => authorise(context, request));
  // These routes hand out access, and the caller may have lost theirs while the body was arriving.
  app.addHook("preHandler", async (request) => {
    const { access } = request.routeOptions.config;
    if (access === "account" || access === "admin") await authorise(context, request);
  });
}

/** For a scope of routes that a plugin adds, and that serve the same to everyone. */
export function openToAnyone(scope: App): void {
  scope.addHook("onRoute", (route) => {
    route.config = { ...route.config, access: "anyone" };
  });
}
