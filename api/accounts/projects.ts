/** Projects and their members. To one who is no member, a project looks like one that does not exist. */
import type { Member, Role, User } from "../../core/accounts.ts";
import { UnikilnError } from "../../core/errors.ts";
import { NOW } from "../database/connect.ts";
import type { Database, Tx } from "../database/tables.ts";
import type { Caller } from "./tokens.ts";

/** Every query on a user's behalf is limited to one project. */
export interface Project {
  id: string;
  name: string;
}

type Owner = Pick<User, "id" | "email">;

/** The projects that the caller can reach, in the order joined. */
export function projectsOf(db: Database, { user, projectId }: Caller) {
  return db
    .selectFrom("members")
    .innerJoin("projects", "projects.id", "members.project_id")
    .select(["projects.id", "projects.name", "role"])
    .where("user_id", "=", user.id)
    .$if(projectId !== null, (projects) => projects.where("projects.id", "=", projectId))
    .orderBy("members.number");
}

export function projectNamed(db: Database, caller: Caller, name: string): Promise<Project & { role: Role }> {
  return projectsOf(db, caller)
    .where("projects.name", "=", name)
    .executeTakeFirstOrThrow(() => noSuchProject(name));
}

function noSuchProject(name: string): UnikilnError {
  return new UnikilnError(
    "not_found",
    `You have no project "${name}". Check the name and the token, or ask its owner to add you.`,
  );
}

/** False if the name is taken. */
export async function createProject(tx: Tx, owner: Owner, name: string): Promise<boolean> {
  const project = await tx
    .insertInto("projects")
    .values({ name, created_by: owner.id })
    .onConflict((conflict) => conflict.doNothing())
    .returning("id")
    .executeTakeFirst();
  if (project) await addOwner(tx, project.id, owner);
  return project !== undefined;
}

async function addOwner(tx: Tx, projectId: string, owner: Owner): Promise<void> {
  await tx
    .insertInto("members")
    .values({ project_id: projectId, user_id: owner.id, role: "owner" })
    .execute();
}

/** The first account takes `default`, with whatever it holds. A later one gets a project named after it. */
export async function giveFirstProject(tx: Tx, user: Owner): Promise<void> {
  const unowned = await tx
    .selectFrom("projects")
    .select("id")
    .where("id", "not in", tx.selectFrom("members").select("project_id"))
    .executeTakeFirst();
  if (unowned) {
    await tx.updateTable("projects").set({ created_by: user.id }).where("id", "=", unowned.id).execute();
    return addOwner(tx, unowned.id, user);
  }
  const stem = /[a-z0-9][a-z0-9._-]{0,40}/.exec(user.email.split("@")[0] ?? "")?.[0] ?? "project";
  for (let count = 1; !(await createProject(tx, user, count === 1 ? stem : `${stem}-${count}`)); count++);
}

export async function listMembers(db: Database, project: Project): Promise<Member[]> {
  const invited = await db
    .selectFrom("invited_members")
    .select(["email", "role"])
    .where("project_id", "=", project.id)
    .orderBy("email")
    .execute();
  const members = await db
    .selectFrom("members")
    .innerJoin("users", "users.id", "members.user_id")
    .select(["email", "role"])
    .where("project_id", "=", project.id)
    .orderBy("number")
    .execute();
  return [...members, ...invited.map((member) => ({ ...member, invited: true }))];
}

/** Adds the account to the projects that its address was added to while it was only invited. */
export async function joinAsInvited(tx: Tx, { id, email }: Owner): Promise<void> {
  const places = await tx.deleteFrom("invited_members").where("email", "=", email).returningAll().execute();
  for (const { project_id, role } of places) {
    await tx
      .insertInto("members")
      .values({ project_id, user_id: id, role })
      .onConflict((member) => member.doNothing())
      .execute();
  }
}

async function addInvited(tx: Tx, project: Project, email: string, role: Role): Promise<void> {
  await tx
    .selectFrom("invitations")
    .select("email")
    .where("email", "=", email)
    .where("expires_at", ">", NOW)
    .forShare()
    .executeTakeFirstOrThrow(
      () => new UnikilnError("not_found", `${email} has no account. Ask the admin to invite that address.`),
    );
  await tx.insertInto("invited_members").values({ project_id: project.id, email, role }).execute();
}

/** An owner whose account is disabled cannot look after the project. */
function countOwners(tx: Tx, project: Project): Promise<{ all: number; enabled: number }> {
  return tx
    .selectFrom("members")
    .innerJoin("users", "users.id", "members.user_id")
    .select(({ fn }) => [
      fn.countAll<number>().as("all"),
      fn.countAll<number>().filterWhere("disabled_at", "is", null).as("enabled"),
    ])
    .where("project_id", "=", project.id)
    .where("role", "=", "owner")
    .executeTakeFirstOrThrow();
}

/** A null role removes the member, with their tokens for this project. A project always keeps an owner. */
export function setMember(db: Database, project: Project, email: string, role: Role | null): Promise<void> {
  return db.transaction().execute(async (tx) => {
    await tx.selectFrom("projects").select("id").where("id", "=", project.id).forNoKeyUpdate().execute();
    const user = await tx.selectFrom("users").select("id").where("email", "=", email).executeTakeFirst();
    const { numDeletedRows: wasInvited } = await tx
      .deleteFrom("invited_members")
      .where("project_id", "=", project.id)
      .where("email", "=", email)
      .executeTakeFirstOrThrow();
    if (!user) {
      if (role) await addInvited(tx, project, email, role);
      else if (!wasInvited) throw new UnikilnError("not_found", `${email} is no member. Check the list.`);
      return;
    }
    const key = { project_id: project.id, user_id: user.id };
    const ownersBefore = await countOwners(tx, project);
    if (role) {
      await tx
        .insertInto("members")
        .values({ ...key, role })
        .onConflict((member) => member.columns(["project_id", "user_id"]).doUpdateSet({ role }))
        .execute();
    } else {
      await tx
        .deleteFrom("members")
        .where(({ and }) => and(key))
        .execute();
      await tx
        .deleteFrom("tokens")
        .where(({ and }) => and(key))
        .execute();
    }
    const owners = await countOwners(tx, project);
    if (owners.all === 0 || (owners.enabled === 0 && ownersBefore.enabled > 0)) {
      throw new UnikilnError(
        "conflict",
        "A project needs an owner. Make someone else one first, or delete it.",
      );
    }
  });
}
