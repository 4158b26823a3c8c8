"use client";

/** Who is signed in, and the project that this tab shows. */
import { createContext, type ReactNode, use, useCallback, useEffect, useState } from "react";
import useSWR from "swr";
import type { Project, Session } from "../../core/accounts.ts";
import type { Build } from "../../core/api.ts";
import { client } from "../lib/client.ts";

const REMEMBERED = "unikiln.project";

export interface SessionState {
  /** Undefined until it has been read. */
  session?: Session;
  projects: Project[];
  project?: Project;
  error?: unknown;
  choose(project: string): void;
  refresh(): Promise<unknown>;
}

const Context = createContext<SessionState | undefined>(undefined);

async function load(): Promise<{ session: Session; projects: Project[] }> {
  const session = await client.accounts.getSession();
  return { session, projects: session.user ? await client.projects.list() : [] };
}

export function SessionProvider({ children }: { children: ReactNode }): ReactNode {
  const { data, error, mutate } = useSWR("session", load);
  const [chosen, setChosen] = useState<string | null>(null);
  useEffect(() => setChosen(localStorage.getItem(REMEMBERED)), []);
  const choose = useCallback((name: string) => {
    localStorage.setItem(REMEMBERED, name);
    setChosen(name);
  }, []);

  const projects = data?.projects ?? [];
  const project = projects.find(({ name }) => name === chosen) ?? projects[0];
  // Not in an effect: those of the children, which fetch, would run first.
  client.switchTo(project?.name);
  return <Context value={{ ...data, projects, project, error, choose, refresh: mutate }}>{children}</Context>;
}

export function useSession(): SessionState {
  const state = use(Context);
  if (!state) throw new Error("There is no SessionProvider.");
  return state;
}

/** A page about one build turns the tab to its project, so that what starts from there lands in the same. */
export function useProjectOf(build: Build | undefined): void {
  const { choose } = useSession();
  const name = build?.project;
  useEffect(() => {
    if (name) choose(name);
  }, [name, choose]);
}
