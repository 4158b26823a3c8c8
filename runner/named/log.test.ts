import { appendFileSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { LogWriter, MAX_LOG_BYTES, readLog } from "./log.ts";

test("a follower gets every byte, across a write that was cut short and a full file", async () => {
  const folder = mkdtempSync(join(tmpdir(), "unikiln-log-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const guest = { path: (file: string) => join(folder, file), isKept: async () => false };
  appendFileSync(guest.path("log"), '{"time":"20');
  const stdout = new LogWriter(guest).stream("stdout");
  const pieces = [Buffer.from([0, 0xff, 10, 0xc3]), Buffer.alloc(MAX_LOG_BYTES, "x"), Buffer.from("last\n")];
  stdout.write(pieces[0]);

  const read: string[] = [];
  for await (const entries of readLog(guest, true)) {
    if (read.length === 0) for (const piece of pieces.slice(1)) stdout.write(piece);
    read.push(...entries.map(({ bytes }) => bytes));
  }
  expect(Buffer.from(read.join(""), "latin1").equals(Buffer.concat(pieces))).toBe(true);
  expect(readdirSync(folder).sort()).toEqual(["log", "log.1"]);
});
