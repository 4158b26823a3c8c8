/** One API process on the operator's own PostgreSQL and Redis. Its log goes to standard error. */
import { startApi } from "../api/index.ts";
import { listCatalog } from "../builder/index.ts";
import { unikilnHome } from "../host/paths.ts";
import { type Address, explainListenError } from "./up/address.ts";
import { explainDatabaseError, readExternal } from "./up/external.ts";
import type { Service } from "./up/service.ts";
import { readSettings } from "./up/settings.ts";

export async function startStandaloneApi(address: Address): Promise<Service> {
  const options = { ...readSettings(), ...readExternal(unikilnHome()), ...address };
  const api = await startApi({ ...options, catalog: await listCatalog(), logFile: process.stderr.fd })
    .catch((error) => explainListenError(error, address))
    .catch(explainDatabaseError);
  try {
    const url = options.publicUrl ?? api.url;
    const claimPath = await api.claimPath();
    return { url, claimUrl: claimPath && `${url}${claimPath}`, stop: api.close };
  } catch (error) {
    await api.close();
    throw error;
  }
}
