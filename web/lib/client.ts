import { Client } from "../../client/index.ts";
import { UnikilnError } from "../../core/errors.ts";

/** The API is on the pages' own origin. Only the browser calls it: the pages' server knows nothing of it. */
export const client: Client = new Client();

export function isSignedOut(error: unknown): boolean {
  return error instanceof UnikilnError && error.code === "unauthorized";
}

/** A cause and a remedy for anything thrown. */
export function explain(error: unknown): string {
  if (isSignedOut(error)) return "Your sign-in had expired, so this was not done. Try again.";
  if (error instanceof UnikilnError) return error.message;
  const cause = error instanceof Error ? error.message : String(error);
  return `Something unexpected went wrong (${cause}). Reload the page, then try again.`;
}

/** Whether a look-up by id failed because of the id: unknown, or not an id at all. */
export function isUnknownId(error: unknown): boolean {
  return error instanceof UnikilnError && (error.code === "not_found" || error.code === "invalid_request");
}
