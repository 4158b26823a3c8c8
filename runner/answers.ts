/**
 * Tells a real difference between two targets' answers from the way that answers vary anyhow. A date, a counter
 * or an id changes from boot to boot on one target, and so is ignored. What holds on every boot of one target,
 * and on no boot of the other, is a difference.
 */
import { createHash } from "node:crypto";
import { Writable } from "node:stream";
import type { Difference } from "../core/result.ts";
import type { GuestConsole } from "./guest/console.ts";
import type { Reply } from "./http/request.ts";

/** One reply of a server, or all that a program wrote to one output. */
export interface Answer {
  of: Difference["of"];
  /** Its beginning, without secrets. */
  text: string;
  /** These two are of the whole. */
  bytes: number;
  digest: string;
}

const COMPARED_LENGTH = 128 * 1024;
/** More is kept than is compared, so that a secret which spans the cut is still found. */
const KEPT_BYTES = 4 * COMPARED_LENGTH;
const EXCERPT = { before: 120, length: 400 };
/** Answers that vary still differ if all of one target's are this many times the size of all of the other's. */
const SIZE_RATIO = 2;

function textOf(head: Buffer, console: GuestConsole): string {
  return console.redact(head.subarray(0, KEPT_BYTES).toString()).slice(0, COMPARED_LENGTH);
}

export function answerOf({ status, body, bytes, digest }: Reply, console: GuestConsole): Answer {
  return { of: "reply", text: `Status ${status}\n${textOf(body, console)}`, bytes, digest };
}

/** Takes one of a program's outputs. */
export class Capture extends Writable {
  readonly #hash = createHash("sha256");
  readonly #head: Buffer[] = [];
  #bytes = 0;

  override _write(chunk: Buffer, _: BufferEncoding, done: () => void): void {
    this.#hash.update(chunk);
    if (this.#bytes < KEPT_BYTES) this.#head.push(chunk);
    this.#bytes += chunk.length;
    done();
  }

  answer(console: GuestConsole): Answer {
    const text = textOf(Buffer.concat(this.#head), console);
    return { of: "output", text, bytes: this.#bytes, digest: this.#hash.copy().digest("hex") };
  }
}

/** A time that a program reports of itself is expected to differ between targets. */
const TIMING = /^metric \w+ [\d.]+|(?<![\w.])[\d.]+ ?(?:[nuµm]?s|(?:nano|micro|milli)?sec(?:ond)?s?)\b/gm;
const TOKEN = /[\p{L}\p{N}]+/gu;

interface Features {
  /** The tokens with no digit. */
  words: Set<string>;
  /** Each other token, by its place: the word before it, and how many have followed that word so far. */
  numbers: Map<string, string>;
  /** The words in order, as one string. */
  outline: string;
}

function featuresOf({ text }: Answer): Features {
  const words: string[] = [];
  const numbers = new Map<string, string>();
  const counts = new Map<string, number>();
  for (const token of text.replace(TIMING, "").match(TOKEN) ?? []) {
    if (!/\d/.test(token)) {
      words.push(token);
      continue;
    }
    const word = words.at(-1) ?? "";
    const count = counts.get(word) ?? 0;
    counts.set(word, count + 1);
    numbers.set(`${word} ${count}`, token);
  }
  return { words: new Set(words), numbers, outline: words.join(" ") };
}

function isConstant(values: unknown[]): boolean {
  return new Set(values).size === 1;
}

/** Whether `ours` always hold a word that `theirs` never do. */
function hasOwnWord(ours: Features[], theirs: Features[]): boolean {
  return [...(ours[0]?.words ?? [])].some(
    (word) => ours.every(({ words }) => words.has(word)) && !theirs.some(({ words }) => words.has(word)),
  );
}

/** Whether some place always holds one number in `ours`, and always another, or none, in `theirs`. */
function hasOwnNumber(ours: Features[], theirs: Features[]): boolean {
  return [...(ours[0]?.numbers.keys() ?? [])].some((place) => {
    const [mine = [], other = []] = [ours, theirs].map((all) => all.map(({ numbers }) => numbers.get(place)));
    return isConstant(mine) && isConstant(other) && mine[0] !== other[0];
  });
}

/** Whether `ours` always have the same words, and at least half of `theirs` have others. */
function isOftenMissed(ours: Features[], theirs: Features[]): boolean {
  const outlines = ours.map(({ outline }) => outline);
  const odd = theirs.filter(({ outline }) => outline !== outlines[0]);
  return isConstant(outlines) && odd.length * 2 >= theirs.length;
}

function isFarLarger(ours: Answer[], theirs: Answer[]): boolean {
  const sizes = (answers: Answer[]): number[] => answers.map(({ bytes }) => bytes);
  return Math.min(...sizes(ours)) > SIZE_RATIO * Math.max(...sizes(theirs));
}

/** Each list has one answer from each boot of a target. */
function differ(ours: Answer[], theirs: Answer[]): boolean {
  const all = [...ours, ...theirs];
  const identity = ({ digest, text }: Answer): string => `${digest} ${text.slice(0, EXCERPT.length)}`;
  if (isConstant(all.map(identity))) return false;
  const neverVary = isConstant(ours.map(identity)) && isConstant(theirs.map(identity));
  const isTimed = all.some(({ text }) => text.search(TIMING) >= 0);
  if (neverVary && !isTimed) return true;
  if (isFarLarger(ours, theirs) || isFarLarger(theirs, ours)) return true;
  const [mine, other] = [ours.map(featuresOf), theirs.map(featuresOf)];
  return [hasOwnWord, hasOwnNumber, isOftenMissed].some((test) => test(mine, other) || test(other, mine));
}

function excerptsOf(ours: Answer, theirs: Answer): Difference["excerpts"] {
  let common = 0;
  while (common < ours.text.length && ours.text[common] === theirs.text[common]) common++;
  const start = Math.max(0, common - EXCERPT.before);
  const excerpt = ({ text, bytes }: Answer): string => {
    const end = start + EXCERPT.length;
    // PostgreSQL does not store half of a surrogate pair, which a cut may leave.
    const part = Buffer.from(text.slice(start, end)).toString();
    return `${start > 0 ? "…" : ""}${part}${end < text.length ? "…" : ""}\n[${bytes} bytes in all]`;
  };
  return { target: excerpt(ours), baseline: excerpt(theirs) };
}

/** Each argument has a list of answers from each boot. Answers at the same index are compared. */
export function findDifference(
  ours: Answer[][],
  theirs: Answer[][],
): Pick<Difference, "of" | "excerpts"> | undefined {
  // One boot does not show what varies.
  if (ours.length < 2 || theirs.length < 2) return undefined;
  for (const index of ours[0]?.keys() ?? []) {
    const [mine = [], other = []] = [ours, theirs].map((all) => all.flatMap((it) => it[index] ?? []));
    if (!differ(mine, other)) continue;
    const unlike = (answers: Answer[], others: Answer[]): Answer | undefined =>
      answers.find(({ digest }) => !others.some((it) => it.digest === digest)) ?? answers[0];
    const [first, second] = [unlike(mine, other), unlike(other, mine)];
    if (first && second) return { of: first.of, excerpts: excerptsOf(first, second) };
  }
  return undefined;
}
