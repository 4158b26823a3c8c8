import { execFileSync } from "node:child_process";
import { expect, test, vi } from "vitest";
import { packageRoot } from "../../host/paths.ts";
import { checkVariables, DEFAULTS, readEnvironment, required } from "./read.ts";
import { VARIABLES } from "./variables.ts";

function withTexts(texts, files = {}) {
  return readEnvironment(texts, (path) => {
    if (path in files) return Buffer.from(files[path]);
    throw Object.assign(new Error(path), { code: "ENOENT" });
  });
}

test("every default is a valid value, and an empty variable takes it", () => {
  for (const name of Object.keys(VARIABLES))
    expect(withTexts({ [name]: " " })[name], name).toEqual(DEFAULTS[name]);
  expect([DEFAULTS.UNIKILN_BUILD_MEMORY, DEFAULTS.UNIKILN_VHOST, DEFAULTS.UNIKILN_RUN_UNCONFINED]).toEqual([
    4096,
    true,
    false,
  ]);
});

test.each([
  ["UNIKILN_BOOT_SECONDS", " 120\r", 120],
  ["UNIKILN_LOG_LEVEL", "INFO", "info"],
  ["UNIKILN_BUILD_DISK", "1.5G", 1536],
  ["UNIKILN_DEBUG", "yes", true],
  ["UNIKILN_PUBLIC_URL", "https://Example.com:443/", "https://example.com"],
  ["UNIKILN_TRUSTED_PROXIES", "10.0.0.5, fd00::/8", ["10.0.0.5", "fd00::/8"]],
  [
    "UNIKILN_BUILD_ALLOW",
    "10.1.0.0/16,localhost:5000",
    [{ range: "10.1.0.0/16" }, { range: "127.0.0.1", port: 5000 }],
  ],
  ["UNIKILN_BUILD_MIRROR", "https://mirror.example.com/", { host: "mirror.example.com" }],
  ["UNIKILN_BUILD_MIRROR", "10.0.0.7", { host: "10.0.0.7", opening: { range: "10.0.0.7", port: 443 } }],
])("%s=%j is read", (name, text, value) => {
  expect(withTexts({ [name]: text })[name]).toEqual(value);
});

test.each([
  ["UNIKILN_BOOT_SECONDS", "2m"],
  ["UNIKILN_LEASE_SECONDS", "2"],
  ["UNIKILN_MAX_PROJECTS", "0"],
  ["UNIKILN_HOST_TARGETS", "no"],
  ["UNIKILN_ENGINE", "buildah"],
  ["UNIKILN_PUBLIC_URL", "https://example.com/unikiln"],
  ["UNIKILN_TRUSTED_PROXIES", "10.0.0.0/33"],
  ["UNIKILN_TRUSTED_PROXIES", "0.0.0.0/0"],
  ["UNIKILN_BUILD_ALLOW", "10.0.0.1,127.0.0.1"],
  ["UNIKILN_BUILD_MIRROR", "127.0.0.1:70000"],
])("%s=%j is refused by name", (name, text) => {
  expect(() => withTexts({ [name]: text })[name]).toThrow(`${name} is "${text}". Set it to `);
});

test("a secret may come from a file, and no refusal shows it", () => {
  const files = { "/url": "redis://:hunter2@here\n", "/short": "hunter2" };
  expect(withTexts({ UNIKILN_REDIS_FILE: "/url" }, files).UNIKILN_REDIS).toBe("redis://:hunter2@here");
  expect(withTexts({ UNIKILN_REDIS: "/socket", UNIKILN_REDIS_FILE: "/url" }, files).UNIKILN_REDIS).toBe(
    "/socket",
  );
  expect(() => withTexts({ UNIKILN_REDIS_FILE: "/absent" }).UNIKILN_REDIS).toThrow(
    /_FILE is "\/absent".*ENOENT/,
  );
  const ask =
    /^Set UNIKILN_SERVICE_KEY, or the file that UNIKILN_SERVICE_KEY_FILE names, to 32 random[\w ,]+\.$/;
  for (const texts of [{ UNIKILN_SERVICE_KEY: "hunter2" }, { UNIKILN_SERVICE_KEY_FILE: "/short" }, {}])
    expect(() => required(withTexts(texts, files), "UNIKILN_SERVICE_KEY")).toThrow(ask);
});

test("a variable is parsed once, unless it changes", () => {
  const texts = { UNIKILN_TOKEN_FILE: "a" };
  const readFile = vi.fn((path) => Buffer.from(`token ${path}`));
  const environment = readEnvironment(texts, readFile);
  expect([environment.UNIKILN_TOKEN, environment.UNIKILN_TOKEN]).toEqual(["token a", "token a"]);
  texts.UNIKILN_TOKEN_FILE = "b";
  expect([environment.UNIKILN_TOKEN, readFile.mock.calls.length]).toEqual(["token b", 2]);
});

test("a process hears of all its own mistakes at once, and of nobody else's", () => {
  const environment = withTexts({ UNIKILN_VHOST: "off", UNIKILN_ACCELERATOR: "kmv", UNIKILN_REDIS: "redis" });
  expect(() => checkVariables(environment, ["runner"])).toThrow(
    /^UNIKILN_ACCELERATOR is.*\nUNIKILN_VHOST is.*$/,
  );
  expect(() => checkVariables(environment, ["worker"])).toThrow(/^Set UNIKILN_REDIS.*$/);
  expect(() => checkVariables(environment, ["submit"])).not.toThrow();
});

test("set-up's scripts, which cannot import the table, read only what it declares", () => {
  const found = execFileSync("grep", ["-rohE", "env\\.UNIKILN_\\w+", "scripts/setup"], {
    cwd: packageRoot,
    encoding: "utf8",
  });
  const names = found.trim().replaceAll("env.", "").split("\n");
  expect(Object.keys(VARIABLES)).toEqual(expect.arrayContaining(names));
});
