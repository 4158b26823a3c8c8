"use client";

/** Who is signed in, and the project that this tab shows. */
import { createContext, type ReactNode, use, useCallback, useEffect, useState } from "react";
import useSWR, { type SWRConfiguration, type SWRResponse } from "swr";
import { includes, type Project, SCOPE_OF, type Session } from "../../core/accounts.ts";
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

export const SessionContext = createContext<SessionState | undefined>(undefined);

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
  return (
    <SessionContext value={{ ...data, projects, project, error, choose, refresh: mutate }}>
      {children}
    </SessionContext>
  );
}

export function useSession(): SessionState {
  const state = use(SessionContext);
  if (!state) throw new Error("There is no SessionProvider.");
  return state;
}

/** Turns the tab to the project that a page is about, so that what starts from there lands in the same. */
export function useProjectOf(name: string | undefined): void {
  const { choose } = useSession();
  useEffect(() => {
    if (name) choose(name);
  }, [name, choose]);
}

/** `useSWR` for what differs between projects. */
export function useProjectData<Data>(
  key: unknown,
  fetch: () => Promise<Data>,
  options?: SWRConfiguration<Data>,
): SWRResponse<Data> {
  return useSWR([useSession().project?.name, key], fetch, options);
}

/** Whether the user may start and change the runs of that project, or by default of the tab's. */
export function useMayWrite(name?: string): boolean {
  const { projects, project } = useSession();
  const role = (name ? projects.find((it) => it.name === name) : project)?.role;
  return role !== undefined && includes(SCOPE_OF[role], "write");
}

/** What a viewer would be refused is not offered. */
export function ForMembers({ of, children }: { of?: string; children: ReactNode }): ReactNode {
  return useMayWrite(of) && children;
}
