/** Each build's software bill of materials. A builder makes it, since that means unpacking the image. */
import type { Build } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Sbom } from "../../core/sbom.ts";
import type { Database, Tx } from "../database/tables.ts";

export async function saveSbom(tx: Tx, buildId: string, sbom: Sbom): Promise<void> {
  await tx
    .insertInto("sboms")
    .values({ build_id: buildId, document: JSON.stringify(sbom) })
    .execute();
}

/** As JSON. */
export async function getSbom(db: Database, build: Build): Promise<string> {
  const row = await db
    .selectFrom("sboms")
    .select("document")
    .where("build_id", "=", build.id)
    .executeTakeFirst();
  if (row) return row.document;
  throw new UnikilnError(
    "not_found",
    "No SBOM is stored for this build: it is older than SBOMs, or its log says why. Download its image, and run `unikiln inspect IMAGE --sbom`.",
  );
}
