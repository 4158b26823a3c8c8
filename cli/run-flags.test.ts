import { expect, test } from "vitest";
import { parseEnvFile } from "./run-env.ts";
import { collectForward } from "./run-flags.ts";

const parse = (text: string, encoding: BufferEncoding = "utf8"): unknown =>
  parseEnvFile(Buffer.from(text, encoding), "a.env");

test("a file of variables is read as Docker and as a shell's users write it", () => {
  const text = `# note\n\n  A = 1#kept \nexport B="two words" # dropped\nC='say "hi"'\nKEY="x\ny="\nD=\nE={"a":"b"}\nF=it's`;
  const expected = {
    A: "1#kept",
    B: "two words",
    C: 'say "hi"',
    KEY: "x\ny=",
    D: "",
    E: '{"a":"b"}',
    F: "it's",
  };
  expect(parse(text)).toEqual(expected);
  expect(parse(`\ufeff${text.replaceAll("\n", "\r\n")}\r\n`, "utf16le")).toEqual(expected);
});

test.each([
  ["A=1\nmy secret=2", "Line 2 of a.env is not NAME=VALUE or NAME. Correct it."],
  ['A="secret\nB=2', "Line 1 of a.env opens a quote that is never closed. Correct it."],
  ["A=secret # why", /^Line 1 of a.env has a # that may start a comment. Put the value in quotes, or/],
  ['A="a \\"secret\\""', /^Line 1 of a.env goes on after its closing quote/],
  ["=secret", "Line 1 of a.env is not NAME=VALUE or NAME. Correct it."],
])("%j is refused by its line's number alone", (text, message) => expect(() => parse(text)).toThrow(message));

test.each([
  ["80:8080", { host: 80, guest: 8080, protocol: "tcp" }],
  ["0.0.0.0:53:5353/udp", { address: "0.0.0.0", host: 53, guest: 5353, protocol: "udp" }],
  ["[::1]:80:80/tcp", { address: "::1", host: 80, guest: 80, protocol: "tcp" }],
])("-p %s", (text, forward) => expect(collectForward(text)).toEqual([forward]));

test.each(["example.com:80:80", "80:80/sctp", "1.2.3.4::80", "1:2:3"])("-p %s is refused", (text) =>
  expect(() => collectForward(text)).toThrow(),
);
