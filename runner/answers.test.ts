import { createHash, randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { answerOf, Capture, findDifference } from "./answers.ts";
import { GuestConsole } from "./guest/console.ts";
import { Secrets } from "./guest/secrets.ts";

const console = new GuestConsole({}, new Secrets(["hunter2-hunter2"]));

function reply(text: string, status = 200) {
  const body = Buffer.from(text);
  const digest = createHash("sha256").update(body).digest("hex");
  return answerOf({ status, body, bytes: body.length, digest, keepsAlive: true, atMs: 0 }, console);
}

type Page = (boot: number) => string;

/** The targets take turns, so the first has the even boots of the run and the second the odd ones. */
function between(ours: Page, theirs: Page = ours) {
  const boots = (page: Page, first: number) =>
    Array.from({ length: 8 }, (_, at) => [reply(page(first + 2 * at))]);
  return findDifference(boots(ours, 0), boots(theirs, 1));
}

const date: Page = (boot) => new Date(Date.UTC(2026, 11, 31, 23, 59, 4 * boot + 30)).toUTCString();
const rows = (count: number): string => JSON.stringify(Array.from({ length: count }, () => randomUUID()));

test.each<[string, Page, Page?]>([
  ["a constant page", () => "hello"],
  ["a date, even across midnight", (boot) => `It is ${date(boot)}.`],
  ["an id", () => `{"id":"${randomUUID()}","ok":true}`],
  ["a host name that is new on each boot", (boot) => `served by web-${(boot * 7919).toString(36)}`],
  [
    "a counter that climbs faster on one",
    (boot) => `visit ${90_000 + boot}`,
    (boot) => `visit ${7000 + boot}`,
  ],
  ["a number that varies on only one", () => "queue 0", (boot) => `queue ${boot}`],
  ["a time that the program reports", () => "sum 42 in 3 ms", () => "sum 42 in 19 ms"],
  ["a program's own metrics", () => "metric getpid 100.0\n", () => "metric getpid 900.0\n"],
])("%s is no difference", (_, ours, theirs) => {
  expect(between(ours, theirs)).toBeUndefined();
});

test.each<[string, Page, Page]>([
  ["an error against data", () => "error: database unavailable", () => "here are the 20 rows"],
  ["the same, beside a date", (boot) => `${date(boot)} error`, (boot) => `${date(boot)} fine`],
  ["another number, beside an id", () => `rows 0 id ${randomUUID()}`, () => `rows 20 id ${randomUUID()}`],
  ["another number, beside a time", () => "sum 41 in 3 ms", () => "sum 42 in 19 ms"],
  ["nothing against random data", () => "[]", () => rows(20)],
  ["a few rows against many", () => rows(2), () => rows(20)],
  ["an error on half of the boots", (boot) => (boot % 4 < 2 ? "fine" : "oops"), () => "fine"],
  ["one byte far into a large page", () => `${"x".repeat(900_000)}a`, () => `${"x".repeat(900_000)}b`],
])("%s is a difference, whichever target has it", (_, ours, theirs) => {
  expect([between(ours, theirs)?.of, between(theirs, ours)?.of]).toEqual(["reply", "reply"]);
});

test("another status is a difference, and so is a reply that goes wrong only after the load", () => {
  const boots = (...answers: ReturnType<typeof reply>[]) => [answers, answers];
  expect(findDifference(boots(reply("", 302)), boots(reply("")))?.excerpts.target).toContain("Status 302");
  const found = findDifference(boots(reply("fine"), reply("oops")), boots(reply("fine"), reply("fine")));
  expect(found?.excerpts.target).toContain("oops");
});

test("the excerpts show where the answers part, and no secret", () => {
  const page = (word: string) => () =>
    `${"filler ".repeat(999)}hunter2-hunter2 ${word}\0${" more".repeat(999)}`;
  const { target = "", baseline = "" } = between(page("oops"), page("fine"))?.excerpts ?? {};
  expect(target).toMatch(/^….*\[secret\] oops\ufffd more.*…\n\[12009 bytes in all\]$/);
  expect(baseline).toContain("[secret] fine");
  expect(target.length).toBeLessThan(500);
});

test("an output is the same however it was cut into writes", () => {
  const answer = (...chunks: string[]) => {
    const capture = new Capture();
    for (const chunk of chunks) capture.write(chunk);
    return capture.answer(console);
  };
  expect(answer("a hunter2", "-hunter2")).toEqual(answer("a hunter2-hunter2"));
  expect(answer("a hunter2", "-hunter2").text).toBe("a [secret]");
});
