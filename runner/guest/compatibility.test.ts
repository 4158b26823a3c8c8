import { expect, test } from "vitest";
import { suspectsAmong, withoutFoundCommands } from "./compatibility.ts";

const GO_START = ["/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", "/etc/localtime"];

test("what Go looks for at every start is no suspect, unless the program complains of it", () => {
  expect(suspectsAmong(GO_START, "bad flag\n")).toEqual([]);
  expect(suspectsAmong([...GO_START, "/etc/app.yaml"], "giving up\n")).toEqual(["/etc/app.yaml"]);
  expect(suspectsAmong(GO_START, "open /etc/localtime: no such file\n")).toEqual(["/etc/localtime"]);
});

test("a command that was found further along the PATH is not missing", () => {
  const missing = ["/sbin/sleep", "/sbin/jq", "/bin/jq", "/etc/jq", "/bin/bash"];
  expect(withoutFoundCommands(missing, "/sbin:/bin/")).toEqual(missing.slice(1));
  expect(withoutFoundCommands(missing, undefined)).toEqual(missing);
});
