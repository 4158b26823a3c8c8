import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { GuestConsole, MAX_CONSOLE_BYTES } from "./console.ts";
import { KIND } from "./records.ts";
import { Secrets } from "./secrets.ts";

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
