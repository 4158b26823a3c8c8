/** A search of all that a stranger can fetch, for markers that a test has planted in a run's inputs. */
import { expect } from "vitest";
import type { Client } from "../../client/index.ts";
import type { Run } from "../../core/api.ts";
import { hardwareClass } from "../../core/history.ts";

/** A marker that says where it was planted. It is valid as a name, a path, a header and a C identifier. */
export const mark = (place: string) => `zq${place}qz`;

export const markersIn = (text: string) =>
  [...text.matchAll(/zq([a-z]+?)qz/gi)].map(([, place]) => String(place).toLowerCase());

interface Operation {
  operationId: string;
  parameters?: { name: string; in: string; required?: boolean }[];
}

/**
 * Calls every route in the service's own document with no credentials, whatever access it declares. Returns the
 * operations that answered, and the places of the markers that each let out, in its body or its headers.
 */
export async function searchRoutes(url: string, run: Run, slug: string) {
  if (!run.result) throw new Error("The run has no result.");
  const { suite, suiteVersion = 1, environment } = run.result;
  const values: Record<string, string | number> = {
    ...{ slug, id: run.id, project: run.build.project, suite, suiteVersion },
    ...{ hardware: hardwareClass(environment), accelerator: environment.accelerator },
  };
  const answered: string[] = [];
  const leaks: Record<string, string[]> = {};
  const { paths } = await (await fetch(`${url}/api/v1/openapi.json`)).json();
  for (const [path, methods] of Object.entries<Record<string, Operation>>(paths)) {
    for (const [method, { operationId, parameters = [] }] of Object.entries(methods)) {
      const valueFor = (name: string) => String(values[name] ?? "1");
      const query = parameters
        .filter((it) => it.in === "query" && it.required)
        .map(({ name }) => [name, valueFor(name)]);
      const filled = path.replace(/\{(\w+)\}/g, (_, name) => valueFor(name));
      const response = await fetch(`${url}${filled}?${new URLSearchParams(query)}`, {
        method: method.toUpperCase(),
        redirect: "manual",
      });
      // A public route that refuses these values has not been searched.
      if (method === "get")
        expect([200, 401, 404], `Give this search the parameters of ${path}.`).toContain(response.status);
      if (response.ok) answered.push(operationId);
      const body = Buffer.from(await response.arrayBuffer()).toString("latin1");
      const places = new Set(markersIn(`${JSON.stringify([...response.headers])}${body}`));
      if (places.size > 0) leaks[operationId] = [...places].sort();
    }
  }
  return { answered, leaks };
}

/** Publishes the run with one box ticked, or none, and searches. */
export async function publishAndSearch(
  { url, client }: { url: string; client: Client },
  run: Run,
  tick?: "listed" | "showSettings" | "showLog" | "showImage",
) {
  const { slug } = await client.publishRun(run.id, { title: "Public title", ...(tick && { [tick]: true }) });
  return { slug, ...(await searchRoutes(url, run, slug)) };
}
