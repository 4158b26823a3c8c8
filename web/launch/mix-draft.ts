/** A mix of requests in the form. Each has the fields of a single request, and a name and a weight. */
import { MIX_FIELDS, type MixRequest } from "../../core/settings/request.ts";
import type { DraftRequest } from "./draft.ts";
import { readSetting, writeSetting } from "./notations.ts";
import type { Problems } from "./read-draft.ts";

export function draftRequests(requests: MixRequest[] = []): DraftRequest[] {
  return requests.map((request: Record<string, unknown>, index) => ({
    key: `earlier-${index}`,
    text: Object.fromEntries(
      Object.entries(MIX_FIELDS).map(([name, declared]) => [name, writeSetting(declared, request[name])]),
    ),
  }));
}

export function problemKey({ key }: DraftRequest, field: string): string {
  return `request:${key}:${field}`;
}

export function readRequests(drafted: DraftRequest[], problems: Problems): MixRequest[] {
  return drafted.map((request) => {
    const fields = Object.entries(MIX_FIELDS).flatMap(([name, declared]) => {
      const { value = name === "path" ? "/" : undefined, problem } = readSetting(
        declared,
        request.text[name] ?? "",
      );
      if (problem) problems[problemKey(request, name)] = problem;
      return value === undefined ? [] : [[name, value]];
    });
    return Object.fromEntries(fields);
  });
}
