"use client";

import Link from "next/link";
import { usePathname } from "next/navigation";
import { type ReactNode, Suspense } from "react";
import { API_PREFIX } from "../../core/api.ts";
import { ProjectMenu } from "../account/project-menu.tsx";
import { SessionProvider, useSession } from "../account/session.tsx";
import { SignedIn } from "../account/signed-in.tsx";
import styles from "./shell.module.css";

const PAGES = [
  { href: "/", label: "New run" },
  { href: "/runs", label: "History" },
  { href: "/trends", label: "Trends" },
  { href: "/queue", label: "Queue" },
  { href: "/project", label: "Project" },
  { href: "/boards", label: "Leaderboards" },
];

/** The pages that a stranger may see. Every other asks for a sign-in first. */
const PUBLIC = /^\/(sign-up|boards|shared)(\/|$)/;

export function Shell({ children }: { children: ReactNode }): ReactNode {
  return (
    <SessionProvider>
      <Frame>{children}</Frame>
    </SessionProvider>
  );
}

function Frame({ children }: { children: ReactNode }): ReactNode {
  const path = usePathname();
  const { session } = useSession();
  const pages = PAGES.filter(({ href }) => session?.user || PUBLIC.test(href));
  return (
    <div className={styles.shell}>
      <header className={styles.header}>
        <a className={styles.skip} href="#content">
          Skip to the content
        </a>
        <Link className={styles.brand} href="/">
          <svg viewBox="0 0 32 32" aria-hidden="true">
            <path d="M3 29V16a13 13 0 0 1 26 0v13h-8v-9a5 5 0 0 0-10 0v9z" />
          </svg>
          Unikiln
        </Link>
        <nav aria-label="Pages">
          {pages.map(({ href, label }) => (
            <Link key={href} href={href} aria-current={path === href ? "page" : undefined}>
              {label}
            </Link>
          ))}
        </nav>
        <div className={styles.who}>
          <ProjectMenu />
          {/* Any other page has the sign-in form in its own place, and comes back afterwards. */}
          {session && (session.user || PUBLIC.test(path)) && (
            <Link className="button compact" href={session.user ? "/account" : "/sign-in"}>
              {session.user ? "Account" : "Sign in"}
            </Link>
          )}
        </div>
      </header>
      <main id="content" className={styles.main}>
        <noscript>These pages need JavaScript. Turn it on, or use the unikiln command.</noscript>
        <Suspense>{PUBLIC.test(path) ? children : <SignedIn>{children}</SignedIn>}</Suspense>
      </main>
      <footer className={styles.footer}>
        Everything here can be scripted: see the <a href={`${API_PREFIX}/reference/`}>API reference</a>.
      </footer>
    </div>
  );
}
