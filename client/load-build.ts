/** On a service, a load command runs among the files of an image, which is built like any other. */
import type { NewBuild } from "../core/api.ts";
import { UnikilnError } from "../core/errors.ts";
import type { Client } from "./index.ts";

/** Makes the build and waits for it. Gives the value for the setting `loadBuild`. */
export async function buildLoad(
  client: Client,
  wanted: NewBuild,
  { signal, onLog }: { signal: AbortSignal; onLog?: (line: string) => void },
): Promise<string> {
  let build = await client.createBuild(wanted, { signal });
  try {
    for await (const { event, data } of client.watchBuild(build.id, { signal })) {
      if (event === "state") build = data;
      else onLog?.(data.text);
    }
  } finally {
    if (signal.aborted)
      await client.cancelBuild(build.id, { signal: AbortSignal.timeout(5000) }).catch(() => undefined);
  }
  signal.throwIfAborted();
  if (build.image) return build.id;
  const { code = "cancelled", message = "The build was cancelled." } = build.error ?? {};
  throw new UnikilnError(code, `The load command's files could not be built. ${message}`);
}
