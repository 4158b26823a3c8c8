import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    -- better-auth reads and writes these four, and names their columns.
    create table users (
      id uuid primary key default gen_random_uuid(),
      name text not null,
      email text not null unique,
      "emailVerified" boolean not null default false,
      image text,
      admin boolean not null default false,
      "createdAt" timestamptz not null default now(),
      "updatedAt" timestamptz not null default now()
    );

    create table sessions (
      id uuid primary key default gen_random_uuid(),
      "userId" uuid not null references users on delete cascade,
      token text not null unique,
      "ipAddress" text,
      "userAgent" text,
      "expiresAt" timestamptz not null,
      "createdAt" timestamptz not null default now(),
      "updatedAt" timestamptz not null default now()
    );
    create index sessions_by_user on sessions ("userId");

    create table logins (
      id uuid primary key default gen_random_uuid(),
      "userId" uuid not null references users on delete cascade,
      "accountId" text not null,
      "providerId" text not null,
      password text,
      "accessToken" text,
      "refreshToken" text,
      "idToken" text,
      "accessTokenExpiresAt" timestamptz,
      "refreshTokenExpiresAt" timestamptz,
      scope text,
      "createdAt" timestamptz not null default now(),
      "updatedAt" timestamptz not null default now(),
      unique ("providerId", "accountId")
    );
    create index logins_by_user on logins ("userId");

    create table verifications (
      id uuid primary key default gen_random_uuid(),
      identifier text not null,
      value text not null,
      "expiresAt" timestamptz not null,
      "createdAt" timestamptz not null default now(),
      "updatedAt" timestamptz not null default now()
    );
    create index verifications_by_identifier on verifications (identifier);

    -- One-time links. The one with no address claims the service.
    create table invitations (
      code_sha256 text primary key,
      email text,
      expires_at timestamptz not null
    );

    -- One row.
    create table service (
      sign_up_open boolean not null,
      -- While it is set, no job is started.
      draining boolean not null default false
    );
    insert into service values (false);

    create table members (
      project_id uuid not null references projects on delete cascade,
      user_id uuid not null references users on delete cascade,
      role text not null check (role in ('viewer', 'member', 'owner')),
      number bigint generated always as identity,
      primary key (project_id, user_id)
    );
    create index members_by_user on members (user_id, number);

    create table tokens (
      id uuid primary key default gen_random_uuid(),
      user_id uuid not null references users on delete cascade,
      project_id uuid references projects on delete cascade,
      name text not null,
      scope text not null check (scope in ('read', 'write', 'manage')),
      sha256 text not null unique,
      created_at timestamptz not null default now(),
      expires_at timestamptz not null,
      used_at timestamptz
    );
    create index tokens_by_user on tokens (user_id);

    create table secrets (
      project_id uuid not null references projects on delete cascade,
      name text not null,
      use text not null,
      sealed bytea not null,
      updated_at timestamptz not null,
      primary key (project_id, name)
    );
  `.execute(db);
}
