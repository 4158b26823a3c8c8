import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { hello, scratch, unpack } from "../builder/test/fixtures.ts";
import { cliPath } from "../host/paths.ts";

const unikiln = (cwd, ...args) => execa(cliPath, args, { cwd, reject: false });

test("flags, a config file and arguments all reach the image", async () => {
  const folder = scratch({ "a:b": "colon", "conf/unikiln.yaml": "env: {A: 1, B: 1}\nport: 81" });
  const flags =
    "-o out --json --config conf/unikiln.yaml --file a:b:/x:y --env B=2=3 --env C= --cpus 1 --no-network";
  const { exitCode, stdout } = await unikiln(
    folder,
    "build",
    hello,
    ...flags.split(" "),
    "--",
    "-o",
    "--json",
  );
  expect(exitCode).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    path: "out",
    manifest: { args: ["/app/hello", "-o", "--json"], env: { A: "1", B: "2=3", C: "" }, variant: "minimal" },
    run: { port: 81 },
  });
  expect(readFileSync(join(await unpack(join(folder, "out")), "x:y"), "utf8")).toBe("colon");
});

test("flags that are left out do not override a catalog entry's settings", async () => {
  const { stdout } = await unikiln(scratch(), "build", "catalog:hello", "-o", "out", "--json");
  expect(JSON.parse(stdout).manifest.variant).toBe("minimal");
});

test("a unikiln.yaml beside the program is mentioned, and not read", async () => {
  const folder = scratch({ app: readFileSync(hello), "unikiln.yaml": "port: 81" });
  const { stdout, stderr } = await unikiln(folder, "build", "app", "-o", "out", "--json");
  expect(JSON.parse(stdout).run).toEqual({});
  expect(stderr).toContain("add --config unikiln.yaml");
});

test.each([
  ["build empty -o out", /^unikiln: empty is empty\./],
  ["build absent -o out", /^unikiln: Cannot read absent: there is no such file/],
  ["build catalog:hello", /^unikiln: required option '-o/],
  ["build catalog:hello -o out --env A", /NAME=VALUE\.$/],
  ["build catalog:hello -o out --file a", /HOST:GUEST/],
  ["build catalog:hello -o out --cpus 17", /from 1 to 16/],
  ["build catalog:hello -o out --config .", /Cannot read \.: it is a folder/],
])("`%s` fails with one line", async (line, message) => {
  const { exitCode, stdout, stderr } = await unikiln(scratch({ empty: "" }), ...line.split(" "));
  expect([exitCode, stdout]).toEqual([1, ""]);
  expect(stderr.split("\n").at(-1)).toMatch(message);
  expect(stderr).not.toMatch(/unexpected|\n +at /);
});

test("a user's text cannot command the terminal", async () => {
  const name = "a\x1b[2J\x9b\u202eb";
  const folder = scratch({ [name]: "" });
  expect((await unikiln(folder, "build", name, "-o", "out")).stderr).toContain(
    "a\\x1b[2J\\x9b\\u202eb is empty",
  );
  expect((await unikiln(folder, "build", `--${name}`, "-o", "out")).stderr).toContain("--a\\x1b[2J");
  const { stdout } = await unikiln(folder, "build", hello, "-o", "out", "--json", "--", name);
  expect(stdout).toMatch(/^[\n -~]*$/);
  expect(JSON.parse(stdout).manifest.args[1]).toBe(name);
});

test("a closed pipe ends the output quietly, and a full disk is a failure", async () => {
  const shell = (line) =>
    execa("bash", ["-o", "pipefail", "-c", `"$0" build catalog:hello -o out ${line}`, cliPath], {
      cwd: scratch(),
      reject: false,
    });
  expect((await shell("| true")).exitCode).toBe(0);
  expect(await shell(">/dev/full")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/unikiln: .*ENOSPC/),
  });
});

test("slimming traces the request that the flags describe", async () => {
  const slim = (...flags) => unikiln(scratch(), "build", "catalog:nginx", "--slim", "-o", "out", ...flags);
  const failed = await slim("--path", "/absent");
  expect([failed.exitCode, failed.stderr]).toEqual([1, expect.stringMatching(/GET \/absent .* 404/)]);
  expect((await slim("--path", "/absent", "--status", "404", "--port", "8080")).exitCode).toBe(0);
});
