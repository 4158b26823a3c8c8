/** The API's bodies for accounts, tokens, projects and the service itself. */
import { z } from "zod";
import { Id, ProjectName, Revision, State, Time, Title } from "./api.ts";

export const Email = z
  .string()
  .trim()
  .toLowerCase()
  .max(254, "must be an email address")
  .pipe(z.email("must be an email address"));
export const MIN_PASSWORD_LENGTH = 10;
export const Password = z
  .string()
  .min(MIN_PASSWORD_LENGTH, `must have ${MIN_PASSWORD_LENGTH} characters or more`)
  .max(128, "must have at most 128 characters");

export const User = z.object({ id: Id, email: z.string(), admin: z.boolean() });
export type User = z.infer<typeof User>;

/** An account as the admin sees it. A disabled one has no way in. */
export const Account = User.extend({ disabled: z.boolean() });
export type Account = z.infer<typeof Account>;

/** Who is asking, and the ways in that this service offers. */
export const Session = z.object({
  user: User.nullable(),
  signUpOpen: z.boolean(),
  /** Whether an admin can sign in. Until then, `unikiln up` prints a link. */
  claimed: z.boolean(),
  github: z.boolean(),
});
export type Session = z.infer<typeof Session>;

export const SignIn = z.strictObject({ email: Email, password: z.string().max(128) });
export type SignIn = z.infer<typeof SignIn>;

/** The code in a one-time link. */
export const InvitationCode = z.string().max(100, "must be the code in a link that this service made");

export const SignUp = z.strictObject({
  email: Email,
  password: Password,
  invitation: InvitationCode.optional(),
});
export type SignUp = z.infer<typeof SignUp>;

export const PasswordChange = z.strictObject({ current: z.string().max(128), password: Password });
export type PasswordChange = z.infer<typeof PasswordChange>;

export const Invitation = z.object({ url: z.string(), expiresAt: Time });
export type Invitation = z.infer<typeof Invitation>;

/** A link that has not been used yet. The link itself is shown only when it is made. */
export const OpenInvitation = z.object({ email: z.string(), hasAccount: z.boolean(), expiresAt: Time });
export type OpenInvitation = z.infer<typeof OpenInvitation>;

/** What a request may do. Each includes those before it. */
export const Scope = z.enum(["read", "write", "manage"]);
export type Scope = z.infer<typeof Scope>;

export const Role = z.enum(["viewer", "member", "owner"]);
export type Role = z.infer<typeof Role>;

export const SCOPE_OF: Record<Role, Scope> = { viewer: "read", member: "write", owner: "manage" };

export function includes(held: Scope, needed: Scope): boolean {
  return Scope.options.indexOf(held) >= Scope.options.indexOf(needed);
}

export const NewToken = z.strictObject({
  name: Title,
  scope: Scope.default("write"),
  /** Without one, the token reaches all of its user's projects. */
  project: ProjectName.optional(),
  /** A token that another token makes ends with that one, if that is sooner. */
  days: z.int().min(1).max(3650).default(90),
});
export type NewToken = z.input<typeof NewToken>;

export const Token = z.object({
  id: Id,
  name: z.string(),
  scope: Scope,
  project: z.string().nullable(),
  createdAt: Time,
  expiresAt: Time,
  usedAt: Time.nullable(),
  /** The id of the token that made this one. Revoking that revokes this. */
  parent: Id.nullable(),
});
export type Token = z.infer<typeof Token>;

/** The only time that the token itself is shown. */
export const IssuedToken = Token.extend({ token: z.string() });
export type IssuedToken = z.infer<typeof IssuedToken>;

export const Project = z.object({ name: z.string(), role: Role });
export type Project = z.infer<typeof Project>;

export const Member = z.object({
  email: z.string(),
  role: Role,
  /** The address has no account yet, and joins when its invitation is used. */
  invited: z.boolean().optional(),
});
export type Member = z.infer<typeof Member>;

export const SecretName = z
  .string()
  .max(100, "must have at most 100 characters")
  .regex(
    /^([A-Za-z_][\w-]*|\w[\w-]*(\.[\w-]+)+(:\d+)?|\w[\w-]*:\d+)$/,
    "must be letters, digits, '_' and '-', and begin with no digit, or be a registry's host",
  );

/**
 * `env` adds a variable at boot. `header` adds a header to each request of the load. `build` is for a
 * Dockerfile's `RUN --mount=type=secret`. `registry` is USER:PASSWORD for the registry that it is named after.
 */
export const SecretUse = z.enum(["env", "header", "build", "registry"]);
export type SecretUse = z.infer<typeof SecretUse>;

/**
 * White space around a single line comes from pasting it, and is dropped. A value of several lines is kept whole,
 * since a private key may need its last line break.
 */
function trimSingleLine(value: string): string {
  const trimmed = value.trim();
  return trimmed.includes("\n") ? value : trimmed;
}

export const NewSecret = z.strictObject({
  /** Without one, a secret that exists keeps its use, and a new one is `env`. */
  use: SecretUse.optional(),
  value: z
    .string()
    .overwrite(trimSingleLine)
    .max(8192, "must have at most 8,192 characters")
    .regex(/^[^\0]*$/, "must not hold a NUL character")
    .refine(
      (value) => value.trim().length >= 4,
      "must have 4 characters or more, or it could not be kept out of logs",
    ),
});
export type NewSecret = z.input<typeof NewSecret>;

export const Secret = z.object({ name: z.string(), use: SecretUse, updatedAt: Time });
export type Secret = z.infer<typeof Secret>;

const Kind = z.enum(["build", "run"]);

/** The whole service's backlog in numbers, its workers, and the asker's own part of it. */
export const Queue = z.object({
  queued: z.object({ build: z.int(), run: z.int() }),
  /** A drained service accepts jobs, and starts none. */
  draining: z.boolean(),
  workers: z.array(
    z.object({
      name: z.string(),
      kind: Kind,
      machine: z.string(),
      busy: z.boolean(),
      /** Whether it has been heard from in the last minute. */
      connected: z.boolean(),
      /** What it last reported. A builder has only hardware. */
      hypervisors: z.array(z.string()),
      accelerator: z.enum(["kvm", "tcg", "xen"]).nullable(),
      hardware: z.string().nullable(),
      claimedAt: Time.nullable(),
    }),
  ),
  jobs: z.array(
    z.object({
      id: Id,
      kind: Kind,
      name: z.string(),
      state: State,
      createdAt: Time,
      startedBy: z.string().nullable(),
      revision: Revision,
      /** The worker that holds it. */
      worker: z.object({ name: z.string(), machine: z.string() }).nullable(),
      /** Set while it is queued and no such worker is connected. */
      waitsFor: z.string().nullable(),
    }),
  ),
});
export type Queue = z.infer<typeof Queue>;
