/** A service's whole way into production, by the commands of docs/shipping.md and docs/run.md. */
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startRegistry } from "../builder/test/containers.ts";
import { runChild } from "../host/child.ts";
import { cliPath, packageRoot } from "../host/paths.ts";
import { isRoot } from "../host/sandbox.ts";
import { findTool } from "../host/tools.ts";
import { withCompanions } from "../runner/companions/index.ts";
import { withDependencies } from "../runner/test/fixtures.ts";
import { asOrdinaryUser, busyboxFiles, eventually, newUser, shellImage } from "./test/guests.ts";
import { NEAR, startOffice } from "./test/office.ts";

const office = await startOffice();
const developer = newUser();
const operator = newUser(office.onHost);

test("an API is built, pushed, pulled, run, entered, drained, and started again with its data", {
  timeout: 600_000,
}, async () => {
  const seed = "create table notes (id serial, text text)";
  await withCompanions({ postgres: { seed } }, undefined, ({ postgres }) => office.provide("far", postgres));
  const registry = await startRegistry();
  onTestFinished(() => registry.stop());

  const packages = [...new Set(withDependencies("pg"))];
  const files = [
    ...busyboxFiles().map(({ host, guest }) => `${host}:${guest}`),
    ...packages.map((name) => `${join(packageRoot, "node_modules", name)}:/srv/node_modules/${name}`),
    `${join(import.meta.dirname, "test/notes-api.cjs")}:/srv/api.cjs`,
  ].flatMap((file) => ["--file", file]);
  await developer.succeeds("build", process.execPath, ...files, "-o", "api.img", "--", "/srv/api.cjs");
  const reference = `${registry.host}/team/api:1`;
  await developer.succeeds("push", "api.img", reference);
  rmSync(join(developer.home, "api.img"));
  await developer.succeeds("pull", reference, "-o", join(operator.home, "api.img"));

  writeFileSync(join(operator.home, "api.env"), "DATABASE_URL=postgres://app@db.example.test/app\n");
  const flags = "-d --name api -p 8080:8080 -v api:/data --egress --env-file api.env --stop-timeout 60";
  await operator.succeeds("run", ...flags.split(" "), "api.img");
  const ask = async (path: string) => JSON.parse((await office.get("host", `127.0.0.1:8080${path}`)) || "{}");
  await eventually(() => ask("/")).toEqual({ database: [], file: "" });
  await ask("/add/first");
  expect(await operator.succeeds("exec", "api", "cat", "/data/notes.txt")).toBe("first\n");

  const slow = ask("/slow/last");
  await eventually(() => operator.succeeds("logs", "api")).toContain("a slow request has begun");
  await operator.succeeds("stop", "api");
  const whole = { database: ["first", "last"], file: "first\nlast\n" };
  expect(await slow).toEqual(whole);
  expect(await operator.stateOf("api")).toMatchObject({ phase: "exited", exitStatus: 0 });

  await operator.succeeds("start", "api");
  await eventually(() => ask("/")).toEqual(whole);
  await operator.succeeds("rm", "-f", "api");
});

const UNIT = /```ini\n(.*?)```/s.exec(readFileSync(join(packageRoot, "docs/run.md"), "utf8"))?.[1] ?? "";
const settingOf = (name: string): string =>
  new RegExp(`^${name}=(.*)`, "m").exec(UNIT.replaceAll("\\\n", ""))?.[1] ?? "";

test("systemd takes the documented unit", async ({ skip }) => {
  skip(!findTool("systemd-analyze"), "needs systemd");
  const path = join(operator.home, "api.service");
  writeFileSync(path, UNIT.replaceAll("/usr/local/bin/unikiln", cliPath));
  const { exitCode, stderr } = await runChild(["systemd-analyze", "verify", path]);
  expect([exitCode, stderr]).toEqual([0, expect.not.stringContaining("api.service")]);
});

test("the unit's commands serve as an ordinary user, and end as it expects", async ({ skip }) => {
  skip(!isRoot, "needs root, to become another user; the other tests have just run without it");
  const root = join(operator.home, "machine");
  for (const path of ["srv", "etc", "var/lib/api", "var/cache/api"])
    mkdirSync(join(root, path), { recursive: true });
  const script = "wget -qO /data/index.html $UPSTREAM; exec httpd -f -p 8080 -h /data";
  copyFileSync(await shellImage({ args: ["sh", "-c", script] }), join(root, "srv/api.img"));
  writeFileSync(join(root, "etc/api.env"), "UPSTREAM=http://db.example.test/\n");
  const page = 'require("http").createServer((_, r) => r.end("fetched")).listen(80, () => console.log("up"))';
  await office.serve("far", [process.execPath, "-e", page], /up/);

  const wordsOf = (text: string): string[] =>
    text.replace(/(?<=[ =])(?=\/(srv|etc|var))/g, "/mnt/home").split(/ +/);
  const command = (text: string) =>
    asOrdinaryUser(root, wordsOf(settingOf("Environment")), wordsOf(text).slice(1));
  expect((await operator.watch(command(settingOf("ExecStartPre"))).child.exited).exitCode).toBe(0);
  const service = operator.watch(command(settingOf("ExecStart")));
  await eventually(async () => (await office.get("far", `${NEAR}:8080`)) || service.said.stderr).toBe(
    "fetched",
  );
  const inside = operator.watch(command("unikiln exec api cat /data/index.html"));
  await inside.says("fetched");
  // With KillMode=mixed, only the main process gets the signal.
  const { exitCode } = await service.child.stop("SIGTERM", 60_000);
  expect(`${exitCode}`).toBe(settingOf("SuccessExitStatus"));
});
