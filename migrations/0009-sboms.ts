import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    -- A build's bill of materials, as its builder wrote it. The builds so far have none.
    create table sboms (
      build_id uuid primary key references builds on delete cascade,
      document text not null
    );
  `.execute(db);
}
