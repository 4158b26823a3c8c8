// Puts a rule together from its parts, in the order in which they were written.
//
// A test goes into the chain's decision diagram unless a step with an effect comes before it: in `limit rate 1/second
// tcp dport 22`, every packet takes a token. Such a test, and one with alternatives, becomes a selection.

import { union } from "./ranges.ts";
import { Refusal } from "./report.ts";
import {
  type Action,
  both,
  type Field,
  fieldsOf,
  type Match,
  narrow,
  type Rule,
  type Step,
} from "./rules.ts";

const MAX_PARTS = 64;
const CONTINUE: Action = { kind: "continue" };

/** An entry of a map. With no action, the rest of the rule follows its steps. */
export interface Branch {
  match: Match;
  steps?: Step[];
  action?: Action;
}

/** Makes the rule from here on, out of what comes after. */
type Part = (rest: Rule) => Rule;

function hasEffect(step: Step): boolean {
  return step.kind !== "bits";
}

function after(steps: Step[], rest: Rule): Rule {
  if (fieldsOf(rest.match).length === 0 || !steps.some(hasEffect))
    return { ...rest, steps: [...steps, ...rest.steps] };
  return { ...rest, match: {}, steps, action: { kind: "select", cases: [rest] } };
}

/** What any of the matches needs. It keeps packets that match none from reaching the selection. */
function envelope(matches: Match[]): Match {
  const [first = { family: [] }] = matches;
  const shared = fieldsOf(first).filter((field) => matches.every((it) => it[field]));
  return Object.fromEntries(
    shared.map((field) => [field, union(matches.flatMap((it) => it[field] ?? first[field] ?? []))]),
  );
}

export class Draft {
  /** What is tested before all else, wherever it was written. */
  readonly first: Match = {};
  readonly #parts: Part[] = [];
  #action: Action | undefined;

  constructor(readonly line: number) {}

  /** Whether nothing more may follow. */
  get isEnded(): boolean {
    return this.#action !== undefined;
  }

  test(field: Field, ranges: Parameters<typeof narrow>[2], negated = false): void {
    const match: Match = {};
    narrow(match, field, ranges, negated);
    this.anyOf([match]);
  }

  /** Goes on if one of the matches holds, or, if `negated`, if none does. */
  anyOf(matches: Match[], negated = false): void {
    const [only, ...others] = matches;
    const [field, ...otherFields] = fieldsOf(only ?? {});
    if (only && others.length === 0 && !negated) {
      this.#add((rest) => ({ ...rest, match: both(rest.match, only) }));
    } else if (field && others.length === 0 && otherFields.length === 0) {
      this.test(field, only?.[field] ?? [], true);
    } else {
      this.#add((rest) => {
        const cases = negated
          ? [
              ...matches.map((match) => ({ ...rest, match, steps: [], action: CONTINUE })),
              { ...rest, match: {} },
            ]
          : matches.map((match) => ({ ...rest, match }));
        const match = negated ? rest.match : both(rest.match, envelope(matches));
        return { ...rest, match, steps: [], action: { kind: "select", cases } };
      });
    }
  }

  step(step: Step): void {
    this.#add((rest) => after([step], rest));
  }

  /** Takes the first branch that matches. With none, the rule ends. */
  branch(branches: Branch[]): void {
    this.#add((rest) => {
      const isPlain = fieldsOf(rest.match).length === 0;
      const tail: Rule = isPlain ? rest : { ...rest, steps: [], action: { kind: "select", cases: [rest] } };
      const cases = branches.map(({ match, steps = [], action }) =>
        action ? { ...rest, match, steps, action } : { ...tail, match, steps: [...steps, ...tail.steps] },
      );
      const match = envelope(branches.map((it) => it.match));
      return { ...rest, match, steps: [], action: { kind: "select", cases } };
    });
  }

  end(action: Action = CONTINUE): void {
    this.#action = action;
  }

  finish(): Rule {
    const last: Rule = { line: this.line, match: {}, steps: [], action: this.#action ?? CONTINUE };
    const rule = this.#parts.reduceRight((rest, part) => part(rest), last);
    return { ...rule, match: both(rule.match, this.first) };
  }

  #add(part: Part): void {
    if (this.#parts.push(part) > MAX_PARTS) throw new Refusal("the rule has too many parts.");
  }
}
