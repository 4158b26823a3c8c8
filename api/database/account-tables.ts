/** The tables that say who may use the service, as the latest migration leaves them. */
import type { Generated } from "kysely";
import type { Role, Scope, SecretUse } from "../../core/accounts.ts";
import type { JobKind, WorkerProfile } from "../../core/jobs.ts";

export interface AccountTables {
  users: {
    id: Generated<string>;
    name: string;
    email: string;
    admin: Generated<boolean>;
    createdAt: Generated<Date>;
    disabled_at: Date | null;
  };
  sessions: { id: Generated<string>; userId: string };
  logins: { id: Generated<string>; userId: string; accountId: string; providerId: string; password: string };
  invitations: { code_sha256: string; email: string | null; expires_at: Date; token_id: string | null };
  service: { sign_up_open: boolean; draining: boolean };
  members: { project_id: string; user_id: string; role: Role; number: Generated<number> };
  invited_members: { project_id: string; email: string; role: Role };
  tokens: {
    id: Generated<string>;
    user_id: string;
    project_id: string | null;
    name: string;
    scope: Scope;
    sha256: string;
    created_at: Generated<Date>;
    expires_at: Date;
    used_at: Date | null;
    parent_id: string | null;
  };
  secrets: { project_id: string; name: string; use: SecretUse; sealed: Buffer; updated_at: Date };
  projects: {
    id: Generated<string>;
    name: string;
    created_at: Generated<Date>;
    created_by: string | null;
    cache_generation: Generated<number>;
    cache_started_at: Generated<Date>;
  };
  workers: {
    id: Generated<string>;
    name: string;
    kind: JobKind;
    machine: string;
    key_sha256: string;
    created_at: Generated<Date>;
    revoked_at: Date | null;
    claimed_at: Date | null;
    waiting_since: Date | null;
    hypervisors: Generated<string[]>;
    accelerator: WorkerProfile["accelerator"];
    hardware: string | null;
    seen_at: Date | null;
  };
}
