/** PostgreSQL holds neither a NUL nor half a surrogate pair, so users' text passes through here on its way in. */

export type StoredJson = string & { readonly stored: unique symbol };

export function storedText(text: string): string {
  return text.replace(/[\0\p{Surrogate}]/gu, "\ufffd");
}

function cleaned(_key: string, value: unknown): unknown {
  if (typeof value === "string") return storedText(value);
  if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [storedText(key), item]));
}

export function storedJson(value: object): StoredJson {
  return JSON.stringify(value, cleaned) as StoredJson;
}
