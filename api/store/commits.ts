/**
 * The order of a project's commits, which does not depend on when they were submitted or measured.
 * Git's times are whole seconds from many clocks, so ancestry overrules them.
 */
import { sql } from "kysely";
import type { Lineage } from "../../core/api.ts";
import type { Database, Tx } from "../database/tables.ts";

const TICK = sql`interval '1 microsecond'`;

/** The caller holds `lockQueue`. A commit that is known moves only when more is told of it. */
export async function recordCommit(
  tx: Tx,
  projectId: string,
  hash: string,
  lineage?: Lineage,
): Promise<void> {
  const ancestors = sql`${(lineage?.ancestors ?? []).filter((it) => it !== hash)}::text[]`;
  const committedAt = sql`${lineage ? new Date(lineage.committedAt) : null}::timestamptz`;
  const others = sql`from commits where project_id = ${projectId}`;
  // `least` and `greatest` pass over nulls.
  const { rows } = await sql`
    insert into commits (project_id, hash, committed_at, ancestors, ordered_at)
    values (${projectId}, ${hash}, ${committedAt}, ${ancestors}, greatest(
      (select max(ordered_at) + ${TICK} ${others} and hash = any(${ancestors})),
      least(${committedAt}, clock_timestamp(), (select min(ordered_at) - ${TICK} ${others} and ancestors @> array[${hash}]))
    ))
    on conflict (project_id, hash) do update
      set committed_at = excluded.committed_at, ancestors = excluded.ancestors, ordered_at = excluded.ordered_at
      where (commits.committed_at is null and excluded.committed_at is not null)
        or cardinality(excluded.ancestors) > cardinality(commits.ancestors)
    returning hash`.execute(tx);
  if (rows.length > 0) await makeRoomAfter(tx, projectId, hash);
}

/** Where a commit had no room before its descendants, they all move later by the same amount. */
async function makeRoomAfter(tx: Tx, projectId: string, hash: string): Promise<void> {
  await sql`
    with recursive shift as (
      select max(own.ordered_at - child.ordered_at) + ${TICK} as amount
      from commits own join commits child using (project_id)
      where project_id = ${projectId} and own.hash = ${hash} and child.ancestors @> array[own.hash]
    ), descendants as (
      select ${hash}::text as hash from shift where amount > interval '0'
      union
      select child.hash from descendants
      join commits child on project_id = ${projectId} and child.ancestors @> array[descendants.hash]
    )
    update commits set ordered_at = ordered_at + amount from shift
    where project_id = ${projectId} and hash <> ${hash} and hash in (select hash from descendants)`.execute(
    tx,
  );
}

/** The known ancestors of these commits, through any number of submitted ones. The newest come first. */
export async function ancestorsOf(db: Database, projectId: string, hashes: string[]): Promise<string[]> {
  const { rows } = await sql<{ hash: string }>`
    with recursive found as (
      select unnest(ancestors) as hash from commits where project_id = ${projectId} and hash = any(${hashes}::text[])
      union
      select unnest(ancestors) from found join commits on project_id = ${projectId} and commits.hash = found.hash
    )
    select hash from found join commits using (hash) where project_id = ${projectId} order by ordered_at desc`.execute(
    db,
  );
  return rows.map((row) => row.hash);
}
