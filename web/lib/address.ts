/** What is chosen on a page lives in its address, so that it survives Back and a reload, and can be sent on. */
import { useSearchParams } from "next/navigation";
import { useEffect } from "react";
import type { Page } from "../../core/api.ts";
import { useSession } from "../account/session.tsx";

/** An empty value takes the choice away. With `replace`, Back skips the address as it was. */
export type Choose = (changes: Record<string, string>, how?: "push" | "replace") => void;

/** It reads the address itself, since the router hears of a change only later. */
export const choose: Choose = (changes, how = "push") => {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history[`${how}State`]({ scrollY }, "", url);
};

/** For a page of one project. Its choices mean nothing in another, so the address names the project too. */
export function useProjectChoices(): [query: URLSearchParams, choose: Choose] {
  const project = useSession().project?.name ?? "";
  return [useSearchParams(), (changes, how) => choose({ project, ...changes }, how)];
}

/** How many items a list shows, and what makes that `step` more. */
export function useShown(step: number): [count: number, showMore: () => void] {
  const [query, chooseHere] = useProjectChoices();
  const count = Math.max(step, Number.parseInt(query.get("shown") ?? "", 10) || 0);
  return [count, () => chooseHere({ shown: String(count + step) }, "replace")];
}

/** The most that every list of the API gives at once. */
export const PAGE_LIMIT = 100;

/** The first `count` items of a list, from as many of its pages as that takes. */
export async function listFirst<Item>(
  count: number,
  list: (page: { limit: number; cursor?: string }) => Promise<Page<Item>>,
): Promise<Page<Item>> {
  const items: Item[] = [];
  let next: string | null = null;
  do {
    const page = await list({ limit: Math.min(PAGE_LIMIT, count - items.length), cursor: next ?? undefined });
    items.push(...page.items);
    next = page.next;
  } while (next !== null && items.length < count);
  return { items, next };
}

/** A browser restores its position before a list has been fetched, so the list does that once it is there. */
export function useKeptScroll(): void {
  useEffect(() => {
    if (history.state?.scrollY) scrollTo(0, history.state.scrollY);
    const keep = (): void => history.replaceState({ ...history.state, scrollY }, "");
    const done = new AbortController();
    addEventListener("scrollend", keep, done);
    addEventListener("click", keep, { capture: true, signal: done.signal });
    return () => done.abort();
  }, []);
}
