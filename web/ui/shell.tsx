"use client";

import Link from "next/link";
import { usePathname } from "next/navigation";
import type { ReactNode } from "react";
import { API_PREFIX } from "../../core/api.ts";
import styles from "./shell.module.css";

const PAGES = [
  { href: "/", label: "New run" },
  { href: "/runs", label: "History" },
];

export function Shell({ children }: { children: ReactNode }): ReactNode {
  const path = usePathname();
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
          {PAGES.map(({ href, label }) => (
            <Link key={href} href={href} aria-current={path === href ? "page" : undefined}>
              {label}
            </Link>
          ))}
        </nav>
      </header>
      <main id="content" className={styles.main}>
        <noscript>These pages need JavaScript. Turn it on, or use the unikiln command.</noscript>
        {children}
      </main>
      <footer className={styles.footer}>
        Everything here can be scripted: see the <a href={`${API_PREFIX}/openapi.json`}>OpenAPI document</a>.
      </footer>
    </div>
  );
}
