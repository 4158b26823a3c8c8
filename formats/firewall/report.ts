// What is wrong with a ruleset, and what its owner should know. Reading goes on after a refusal, so that one build
// lists them all.

import { UnikilnError } from "../../core/errors.ts";
import { type Place, placesOf } from "./includes.ts";

/** Beyond these, a refusal gives only the line. */
const MAX_REASONS = 100;
/** Beyond these, the file is taken to be no ruleset. */
const MAX_REFUSALS = 2000;

/** Thrown while a statement is read. {@link Report.attempt} records it, with the statement's line if it has none. */
export class Refusal extends Error {
  constructor(
    reason: string,
    readonly line?: number,
  ) {
    super(reason);
  }
}

export function quoted(text: string): string {
  return JSON.stringify(text.slice(0, 60));
}

export function unsupported(what: string): Refusal {
  return new Refusal(`${quoted(what)} is not supported here. docs/firewall.md lists what is.`);
}

export class Report {
  readonly placeOf: (line: number) => Place;
  readonly #refusals = new Map<number, string>();
  readonly #notes = new Map<string, Set<number>>();

  constructor(text: string) {
    this.placeOf = placesOf(text);
  }

  attempt<T>(line: number | (() => number), read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.refuse(error.line ?? (typeof line === "number" ? line : line()), error.message);
      return undefined;
    }
  }

  /** A line keeps its first reason. */
  refuse(line: number, reason: string): void {
    if (!this.#refusals.has(line)) this.#refusals.set(line, reason);
    if (this.#refusals.size > MAX_REFUSALS) this.throwIfRefused("The rest was not read.");
  }

  /** For a rule that builds, but does less than its owner may think. */
  note(line: number, text: string): void {
    this.#notes.set(text, (this.#notes.get(text) ?? new Set()).add(line));
  }

  get notes(): string[] {
    return [...this.#notes].map(([text, lines]) => {
      const more = lines.size > 10 ? ` and ${lines.size - 10} more` : "";
      return `${lines.size > 1 ? "Lines" : "Line"} ${this.#list([...lines].slice(0, 10))}${more}: ${text}`;
    });
  }

  throwIfRefused(...closing: string[]): void {
    if (this.#refusals.size === 0) return;
    const sorted = [...this.#refusals].sort(([a], [b]) => a - b);
    const reasons = sorted.slice(0, MAX_REASONS).map(([at, reason]) => {
      const { line, file = "the rules" } = this.placeOf(at);
      return `Line ${line} of ${file}: ${reason}`;
    });
    const rest = sorted.slice(MAX_REASONS).map(([line]) => line);
    if (rest.length > 0) reasons.push(`These lines are refused too: ${this.#list(rest)}.`);
    throw new UnikilnError("invalid_config", [...reasons, ...closing].join("\n"));
  }

  #list(lines: number[]): string {
    const places = lines.map(this.placeOf);
    return places.map(({ line, file }) => (file ? `${line} of ${file}` : line)).join(", ");
  }
}
