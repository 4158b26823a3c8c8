/** The real pages on the real API, with no workers: a test puts jobs into whichever states it needs, and boots no guest. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import { openSession } from "../../api/test/callers.ts";
import { eventually, take } from "../../api/test/jobs.ts";
import { type Stack, shareServers, startStack } from "../../api/test/stack.ts";
import { ADMIN } from "../../cli/test/service.ts";
import type { Role } from "../../core/accounts.ts";
import type { Failure, NewRun } from "../../core/api.ts";
import { accepts } from "../../deploy/up/supervisor.ts";
import { startChild } from "../../host/child.ts";
import { webDir } from "../../host/paths.ts";
import { setUpBrowser } from "./browser.ts";

const codeIn = (link = "") => new URLSearchParams(link.split("#")[1]).get("invitation") ?? undefined;

/** Call once in a test file. Gives what starts an empty service for one test, with a page that its admin has open. */
export function setUpSeeded() {
  shareServers();
  let folder: string;
  let server: ReturnType<typeof startChild>;
  const socket = () => join(folder, "web.sock");
  beforeAll(async () => {
    folder = await mkdtemp(join(tmpdir(), "unikiln-pages-"));
    server = startChild([process.execPath, "../dist/js/deploy/up/web-server.js", socket()], { cwd: webDir });
    await eventually(async () => expect(await accepts(socket())).toBe(true));
  });
  afterAll(async () => {
    await server.stop("SIGTERM", 5000);
    await rm(folder, { recursive: true });
  });
  const open = setUpBrowser();

  return async (options: Parameters<typeof startStack>[0] = {}) => {
    const stack = await startStack({ pages: socket(), ...options });
    const { url, client } = stack;
    const cookie = await openSession(url, { ...ADMIN, invitation: codeIn(await stack.claimPath()) });

    /** A page of someone else, who has that role in the project `default`. */
    async function openAs(role: Role) {
      const email = `${role}@example.com`;
      const invitation = codeIn((await client.accounts.invite(email)).url);
      await client.projects.setMember("default", { email, role });
      const page = await open(url, await openSession(url, { email, password: ADMIN.password, invitation }));
      await page.goto("/runs?project=default");
      await page.getByLabel("Project", { exact: true }).selectOption("default");
      return page;
    }
    return { stack, client, page: await open(url, cookie), openAs, openSignedOut: () => open(url) };
  };
}

/** Takes a new run to the failure of its build, in the builder's place. */
export async function failedBuild(stack: Stack, request: NewRun, error: Failure) {
  const run = await stack.client.createRun(request);
  const builder = await stack.enrol("build", "elsewhere");
  const attempt = await take(builder.api, run.build.id);
  await attempt.heartbeat({ linesBefore: 0, lines: ["a line of the build's log"] });
  await attempt.report({ outcome: "failed", error });
  await builder.revoke();
  return run;
}
