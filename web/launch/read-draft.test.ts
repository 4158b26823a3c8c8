import { expect, test } from "vitest";
import type { Run } from "../../core/api.ts";
import { type Draft, draftOf, EMPTY_DRAFT } from "./draft.ts";
import { readDraft } from "./read-draft.ts";

const source = { name: "hello", input: { catalog: "hello" } };
const read = (text: Draft["text"], files: Draft["files"] = []) =>
  readDraft({ ...EMPTY_DRAFT, source, text, files });

test("blank fields are left out, so that the input's own settings hold", () => {
  expect(read({ args: "  ", env: "\n", port: " ", suite: "" }).plan).toEqual({
    source,
    files: [],
    build: {},
    run: {},
  });
});

test("arguments are split as a shell splits them, with no expansion", () => {
  const { plan } = read({ args: ` -v  "two words" '' it\\'s $HOME *.txt #1 ` });
  expect(plan?.build.args).toEqual(["-v", "two words", "", "it's", "$HOME", "*.txt", "#1"]);
});

test("a pasted .env file is read", () => {
  const env =
    '\uFEFF# note\r\nexport A=1\r\n\r\n B = "two words" \r\nC=\'x\'\nD=\nURL=db://h/?a=b#c\nE="C:\\app"';
  expect(read({ env }).plan?.build.env).toEqual({
    A: "1",
    B: "two words",
    C: "x",
    D: "",
    URL: "db://h/?a=b#c",
    E: "C:\\app",
  });
});

test("numbers and paths are trimmed", () => {
  const { plan } = read({
    suite: "http",
    port: " 8080 ",
    path: "/a?b=1 ",
    pairs: "6",
    timeoutSeconds: "1.5",
  });
  expect(plan?.run).toEqual({ suite: "http", port: 8080, path: "/a?b=1", pairs: 6, timeoutSeconds: 1.5 });
});

test.each([
  ["args", '"open', "quote"],
  ["env", "A=1\n=2", "Line 2 is not NAME=VALUE"],
  ["env", "A=1\nA=2", "Line 2 sets A again"],
  ["port", "0", "1 to 65535"],
  ["port", "0x50", "1 to 65535"],
  ["port", "8.080", "1 to 65535"],
  ["path", "health", "must start with"],
  ["path", "42", "must start with"],
  ["pairs", "7", "even"],
  ["memoryMib", "1,024", "a size, such as 512"],
  ["timeoutSeconds", "-1", "from 1 to 3600"],
  ["durationSeconds", "5s", "with no unit"],
  ["headers", "Accept", "Line 1 is not Name: value"],
  ["headers", "Connection: close", "Each name must be a header"],
  ["levels", "5, many", "Each item must be a whole number"],
])("%s of %j is refused", (field, typed, remedy) => {
  expect(read({ [field]: typed })).toEqual({ problems: { [field]: expect.stringContaining(remedy) } });
});

test("each extra file needs an absolute path of its own", () => {
  const files = ["/a", " /a ", "b", "/c/"].map((path, key) => ({
    key: `${key}`,
    name: "f",
    content: "id",
    path,
  }));
  expect(Object.keys(read({}, files).problems)).toEqual(["file:1", "file:2", "file:3"]);
});

test("an earlier run's form gives back that run's settings", () => {
  const build = {
    args: ["", "a b", "it's", '"', "\\", "$'x'"],
    env: { PLAIN: "a b", PADDED: " a ", QUOTED: '"a"', LINES: "a\nb", EMPTY: "" },
    workdir: "/tmp",
    network: false,
  };
  const run = { suite: "boot", port: 81, pairs: 10, targets: ["linux"] };
  const earlier = {
    build: { ...source, files: [{ upload: "id", path: "/f" }], settings: build },
    settings: run,
  };
  const { plan } = readDraft(draftOf(earlier as unknown as Run));
  expect(plan).toEqual({
    source,
    build,
    run,
    files: [expect.objectContaining({ content: "id", path: "/f" })],
  });
});
