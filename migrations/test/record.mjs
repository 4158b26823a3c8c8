/**
 * Records what a released Unikiln stores, for upgrade.test.ts. Give it a built checkout of that release:
 *
 *   node migrations/test/record.mjs CHECKOUT migrations/test/5e641bb.tar.xz
 *
 * It uses that release's service as a team would, with real guests. The archive then holds the release's own backup,
 * and its own answers as answers.json. The credentials in them open nothing else.
 */
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { execa } from "execa";

const [checkout, output] = process.argv.slice(2).map((path) => resolve(path));
const cli = join(checkout, "bin", "unikiln");
const work = mkdtempSync(join(tmpdir(), "unikiln-record-"));
const env = { UNIKILN_HOME: join(work, "home") };
const owner = { email: "owner@example.com", password: "the owner's password" };
const secret = { name: "PASSWORD", value: "open sesame" };

const service = execa(cli, ["up", "--port", "0"], { env, all: true, reject: false });
const run = (program, args) => execa(program, args, { cwd: work, env, timeout: 900_000 });

async function started() {
  let invitation, url;
  for await (const line of createInterface(service.all)) {
    invitation ??= /invitation=([\w-]+)/.exec(line)?.[1];
    url ??= /running at (\S+)/.exec(line)?.[1];
    if (url && invitation) return { url, invitation };
  }
  throw new Error("The service did not start.");
}

async function call(method, path, body, headers = { authorization: `Bearer ${env.UNIKILN_TOKEN}` }) {
  const response = await fetch(`${env.UNIKILN_SERVER}/api/v1${path}`, {
    method,
    headers: { ...headers, ...(body && { "content-type": "application/json" }) },
    body: body && JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
  return response;
}
const json = async (...args) => (await call(...args)).json();

async function submit(name, defines, flags) {
  const source = join(import.meta.dirname, "program.c");
  await run("gcc", [
    "-Os",
    "-s",
    "-static",
    "-nostdlib",
    "-fno-stack-protector",
    ...defines,
    "-o",
    name,
    source,
  ]);
  const args = `submit ${name} --project shop --pairs 6 --json ${flags}`.split(" ");
  const { id } = JSON.parse((await run(cli, args)).stdout).run;
  return json("GET", `/runs/${id}`);
}

async function measureAgain(build, base) {
  const settings = { suite: "run", pairs: 6, targets: ["unikernel"] };
  const { id } = await json("POST", "/runs?project=shop", { build: build.id, base: base?.id, settings });
  await (await call("GET", `/runs/${id}/events`)).text();
  return { id };
}

async function furnish(invitation) {
  const signUp = await call("POST", "/account/sign-up", { ...owner, invitation }, {});
  const cookie = signUp.headers.getSetCookie().map((it) => it.split(";")[0]);
  const manage = { name: "CI", scope: "manage", days: 3650 };
  env.UNIKILN_TOKEN = (await json("POST", "/tokens", manage, { cookie: cookie.join("; ") })).token;
  await call("POST", "/projects", { name: "shop" });
  const viewer = await run(cli, ["admin", "token", "--email", "viewer@example.com", "--days", "3650"]);
  await call("PUT", "/projects/shop/members/viewer@example.com", { role: "viewer" });
  await call("PUT", `/projects/shop/secrets/${secret.name}`, { value: secret.value });
  const revoked = await json("POST", "/tokens", { name: "revoked", days: 3650 });
  await call("DELETE", `/tokens/${revoked.id}`);
  return { owner: env.UNIKILN_TOKEN, viewer: viewer.stdout, revoked: revoked.token };
}

async function measure() {
  const sleeper = (name, milliseconds, flags) =>
    submit(name, [`-DMILLISECONDS=${milliseconds}`], `--suite run --branch main --env MODE=ci ${flags}`);
  const server = (connections) =>
    submit(
      "server",
      [],
      `--network --port 8080 --suite http --duration 1 --targets unikernel --connections ${connections}`,
    );
  const first = await sleeper("app", 200, "--commit 1111aaaa");
  const slower = await sleeper("app", 600, "--commit 2222bbbb --against 1111aaaa");
  const other = await sleeper("other", 50, "--commit 2222bbbb --targets unikernel");
  const runs = {
    first,
    slower,
    other,
    againstOther: await measureAgain(slower.build, other.build),
    firstAgain: await measureAgain(first.build),
    oneConnection: await server(1),
    eightConnections: await server(8),
  };
  const everything = { listed: true, showSettings: true, showLog: true, showImage: true };
  await call("PUT", `/runs/${first.id}/publication`, everything);
  await call("PUT", `/runs/${slower.id}/publication`, { title: "A slower commit" });
  return Object.fromEntries(Object.entries(runs).map(([name, { id }]) => [name, id]));
}

/** By path: what today's service must still say. */
async function answers() {
  const runs = (await json("GET", "/runs?project=shop")).items;
  const paths = [
    ...[
      "/projects",
      "/projects/shop/members",
      "/projects/shop/secrets",
      "/runs?project=shop",
      "/builds?project=shop",
    ],
    ...runs.flatMap(({ id }) => [`/runs/${id}/result`, `/runs/${id}/log`, `/runs/${id}/samples.csv`]),
  ];
  const found = {};
  for (const path of paths) {
    const response = await call("GET", path);
    found[path] = await (response.headers.get("content-type").includes("json")
      ? response.json()
      : response.text());
  }
  const series = (await json("GET", "/series?project=shop")).items;
  for (const one of series) one.points = (await json("GET", `/points?project=shop&series=${one.id}`)).items;
  return { replies: found, series };
}

try {
  const { url, invitation } = await started();
  service.all.resume();
  env.UNIKILN_SERVER = url;
  const tokens = await furnish(invitation);
  const runs = await measure();
  const recorded = { owner, secret, tokens, runs, ...(await answers()) };
  await run(cli, ["admin", "backup", join(work, "backup")]);
  writeFileSync(join(work, "answers.json"), JSON.stringify(recorded));
  await run("tar", ["--owner=0", "--group=0", "-cJf", output, "backup", "answers.json"]);
} finally {
  service.kill("SIGINT");
  await once(service, "exit");
  rmSync(work, { recursive: true });
}
