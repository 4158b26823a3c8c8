import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../builder/test/fixtures.ts";
import { packageRoot } from "./paths.ts";
import { userNamespaceRemedy } from "./user-namespaces.ts";

const RESTRICTION = "proc/sys/kernel/apparmor_restrict_unprivileged_userns";

test.each([
  ["an Ubuntu 24.04 machine", { [RESTRICTION]: "1\n" }, /npm run setup/],
  ["a container on Debian", { ".dockerenv": "" }, /security options/],
  [
    "a container on a host that has lifted the restriction",
    { ".dockerenv": "", [RESTRICTION]: "0\n" },
    /security options/,
  ],
  ["a container on Ubuntu 24.04", { ".dockerenv": "", [RESTRICTION]: "1\n" }, /apparmor_parser/],
])("the remedy suits %s", (_where, files, remedy) => {
  expect(userNamespaceRemedy(scratch(files))).toMatch(remedy);
});

test("the profile and the variable that the remedy names are those that Compose uses", () => {
  const remedy = userNamespaceRemedy(scratch({ "run/.containerenv": "", [RESTRICTION]: "1\n" }));
  const [, path, variable, profile] = /cp (\S+) .* (\w+)=(\S+) /.exec(remedy);
  const read = (name) => readFileSync(join(packageRoot, name), "utf8");
  expect(read(path)).toMatch(new RegExp(`^profile ${profile} .*\\n +userns,$`, "m"));
  expect(read("docker-compose.yml").split(`apparmor=\${${variable}:-unconfined}`)).toHaveLength(3);
});
