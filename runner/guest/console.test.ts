import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { GuestConsole } from "./console.ts";
import { KIND } from "./records.ts";
import { Secrets } from "./secrets.ts";
import { MAX_CONSOLE_BYTES } from "./transcript.ts";

function record(kind, content) {
  const body = Buffer.from(content);
  const header = Buffer.alloc(4, kind);
  header.writeUIntLE(body.length, 1, 3);
  return Buffer.concat([header, body]);
}

async function read(records, { chunkBytes = 65536, env } = {}) {
  const bytes = Buffer.concat(records);
  const chunks = Array.from({ length: Math.ceil(bytes.length / chunkBytes) }, (_, index) =>
    bytes.subarray(index * chunkBytes, (index + 1) * chunkBytes),
  );
  const console = new GuestConsole({}, new Secrets(Object.values(env ?? {})));
  await console.readRecords(Readable.from(chunks));
  return console;
}

const report = (value) => record(KIND.report, JSON.stringify(value));

test.each([1, 3, 7, 1000])("records cut every %i bytes read the same", async (chunkBytes) => {
  const records = [
    record(KIND.started, [0x80, 0x84, 0x1e, 0, 0, 0, 0, 0]),
    record(KIND.stdout, "é"),
    record(KIND.stdout, ""),
    record(99, "from a later version"),
    record(KIND.stderr, "!\n"),
    record(KIND.log, "kernel"),
    report({ event: "listen", address: "::", port: 80 }),
    record(KIND.exit, [0, 11]),
  ];
  const console = await read(records, { chunkBytes });
  expect(console.text()).toBe("é!\nkernel\n");
  expect(console).toMatchObject({
    start: { guestBootMs: 2 },
    ending: { exitCode: 0, signal: 11 },
    reports: [{ port: 80 }],
  });
});

test("malformed records are passed over", async () => {
  const console = await read([
    record(KIND.started, [1]),
    record(KIND.exit, []),
    record(KIND.report, "{"),
    report({ event: "listen", address: "::", port: 70000 }),
    report({ event: "unimplemented", call: "x".repeat(10_000) }),
    record(KIND.exit, [0, 0]).subarray(0, 5),
  ]);
  expect([console.start, console.ending, console.reports]).toEqual([undefined, undefined, []]);
});

test("a flood of reports is bounded, and keeps the last", async () => {
  const flood = Array(5000).fill(report({ event: "unimplemented", call: "x" }));
  const { reports } = await read([...flood, report({ event: "out_of_memory" })]);
  expect([reports.length, reports.at(-1)]).toEqual([512, { event: "out_of_memory" }]);
});

test("a secret is hidden across records, line by line, and where the console is cut", async () => {
  const env = { TOKEN: "pass.word*123", KEY: "first-line\nsecond-line", DEBUG: "1" };
  const parts = ["1 pass.w", "ord*123 ", "> second-line"].map((text) => record(KIND.stdout, text));
  expect((await read(parts, { env })).text()).toBe("1 [secret] > [secret]");

  const filler = "-".repeat(MAX_CONSOLE_BYTES - 8);
  const cut = await read([record(KIND.stdout, `pass.word*123${filler}`)], { env });
  expect(cut.text()).toBe(`[5 bytes left out]\n${filler}`);
});

test.each([
  ["a trailing space", "hunter2-key ", "hunter2-key"],
  ["a leading tab and a line end", "\thunter2-key\r\n", "hunter2-key"],
  ["invisible characters", "\ufeff\u200bhunter2-key\u00a0", "hunter2-key"],
  ["quotes", '"hunter2-key" ', "hunter2-key"],
  ["indented lines", "  first-line \r\n  second-line \r\n", "second-line"],
  ["lines ended by CR", "first-line\rsecond-line", "first-line"],
  ["escaped line ends", "first-line\\nsecond-line", "second-line"],
  ["short lines", "ab\ncd\nef\n", "ab cd ef"],
  ["spaces that a shell joins", "correct   horse", "correct horse"],
  ["spaces that the program drops", "abcd efgh ijkl", "abcdefghijkl"],
  ["characters that JSON escapes", 'pa"ss\\word ', 'pa\\"ss\\\\word'],
  ["characters that a URL escapes", "p@ss word/é\n", "p%40ss%20word%2F%C3%A9"],
])("a secret with %s is hidden as the program prints it", async (_, secret, printed) => {
  const console = await read([record(KIND.stdout, `key=${printed};\n`)], { env: { secret }, chunkBytes: 1 });
  expect([console.text(), console.redact(printed)]).toEqual(["key=[secret];\n", "[secret]"]);
});

test("padding does not make a secret of a short value", () => {
  expect(new Secrets(["    ", " on \n", ""]).redact("    it is on \n")).toBe("    it is on \n");
});

test("no part shows of secrets that overlap", () => {
  expect(new Secrets(["abcdef", "defghi"]).redact("<abcdefghi>")).toBe("<[secret]>");
});

test("a secret is hidden when other output breaks into it, and when the output stops within it", async () => {
  const records = [
    record(KIND.stdout, "key hunter2"),
    record(KIND.stderr, "a warning\n"),
    record(KIND.log, "the kernel"),
    record(KIND.stdout, "-hunter3\nagain hunter2-hun"),
  ];
  expect((await read(records, { env: { KEY: "hunter2-hunter3" } })).text()).toBe(
    "a warning\nthe kernel\nkey [secret]\nagain [secret]",
  );
});
