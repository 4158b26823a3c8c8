/** Ways to call the API as someone. */
import { Client } from "../../client/index.ts";
import type { SignUp } from "../../core/accounts.ts";

export function withToken(url: string, token: string) {
  const authorised: typeof fetch = (input, init = {}) =>
    fetch(input, { ...init, headers: { authorization: `Bearer ${token}`, ...init.headers } });
  return { token, client: new Client(url, { token }), fetch: authorised };
}

export function post(url: string, path: string, body: unknown, cookie = "") {
  const headers = { "content-type": "application/json", cookie };
  return fetch(`${url}/api/v1${path}`, { method: "POST", headers, body: JSON.stringify(body) });
}

export const cookieOf = (response: Response) =>
  response.headers
    .getSetCookie()
    .map((cookie) => cookie.split(";")[0])
    .join("; ");

/** Signs up if there is an invitation, and otherwise in. Returns the cookie. */
export async function openSession(url: string, body: SignUp) {
  const response = await post(url, body.invitation ? "/account/sign-up" : "/account/sign-in", body);
  if (!response.ok) throw new Error(await response.text());
  return cookieOf(response);
}
