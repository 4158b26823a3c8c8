/** The limits on password tries, on a route that checks no password and so costs nothing. */
import Fastify from "fastify";
import { expect, test } from "vitest";
import { STANDARD_LIMITS } from "../limits.ts";
import { sendProblem } from "./problems.ts";
import { limitRates } from "./rates.ts";

const PROXY = "10.0.0.5";

async function service(trustProxy) {
  const warnings = [];
  const stream = { write: (line) => warnings.push(JSON.parse(line).msg) };
  const app = Fastify({ trustProxy, logger: { level: "warn", stream } });
  app.setErrorHandler(sendProblem);
  await limitRates(app, { limits: STANDARD_LIMITS });
  app.post("/api/sign-in", { config: { takesPassword: true } }, async () => ({}));

  /** Returns how many of the tries were let through. */
  async function tries(count, describe) {
    let passed = 0;
    for (let index = 0; index < count; index++) {
      const { email = "ada@example.com", forwarded, from = PROXY } = describe(index);
      const headers = forwarded ? { "x-forwarded-for": forwarded } : {};
      const { statusCode } = await app.inject({
        method: "POST",
        url: "/api/sign-in",
        body: { email },
        headers,
        remoteAddress: from,
      });
      expect([200, 429]).toContain(statusCode);
      if (statusCode === 200) passed++;
    }
    return passed;
  }
  return { tries, warnings };
}

test("behind a trusted proxy, a guesser holds up nobody else, not even the account's owner", async () => {
  const { tries, warnings } = await service([PROXY]);
  expect(await tries(150, () => ({ forwarded: "203.0.113.1" }))).toBe(20);
  expect(await tries(1, () => ({ forwarded: "203.0.113.2" }))).toBe(1);
  expect(warnings).toEqual([]);
});

test("behind a proxy that is not trusted, other accounts can still sign in, and the log says what to set", async () => {
  const { tries, warnings } = await service(false);
  expect(await tries(150, () => ({ forwarded: "203.0.113.1" }))).toBe(20);
  expect(await tries(1, () => ({ forwarded: "203.0.113.2", email: "bob@example.com" }))).toBe(1);
  expect(warnings).toEqual([expect.stringMatching(/^10\.0\.0\.5 .*UNIKILN_TRUSTED_PROXIES/)]);
});

test.each([
  [
    "sending the header past the proxy",
    (index) => ({ from: "203.0.113.1", forwarded: `198.51.100.${index}` }),
  ],
  [
    "putting an address before the proxy's entry",
    (index) => ({ forwarded: `198.51.100.${index}, 203.0.113.1` }),
  ],
  ["a new port", (index) => ({ forwarded: `203.0.113.1:${4000 + index}` })],
  ["a new port, over IPv6", (index) => ({ forwarded: `[2001:db8::1]:${4000 + index}` })],
  ["a new address in its /64", (index) => ({ forwarded: `2001:db8::${index + 1}` })],
  ["a header that is no address", (index) => ({ forwarded: `client-${index}` })],
])("a client gains no tries by %s", async (_how, describe) => {
  expect(await (await service([PROXY])).tries(30, describe)).toBe(20);
});

test("one address has only so many tries over all accounts, and one account from all addresses", async () => {
  const { tries } = await service([PROXY]);
  expect(await tries(110, (index) => ({ forwarded: "203.0.113.1", email: `${index}@example.com` }))).toBe(
    100,
  );
  expect(await tries(110, (index) => ({ forwarded: `198.51.100.${index}` }))).toBe(100);
});
