/** Text from a guest or a worker. It is only ever a text node. */
import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import styles from "./terminal.module.css";

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colour codes begin with ESC.
const COLOUR_CODE = /\x1b\[[\d;]*m/g;
const NEAR_END_PX = 24;

interface TerminalProps {
  label: string;
  text: string;
  /** At the end, it keeps the last line in view until the reader scrolls away. */
  openAt?: "start" | "end";
}

export function Terminal({ label, text, openAt = "end" }: TerminalProps): ReactNode {
  const box = useRef<HTMLElement>(null);
  const following = useRef(openAt === "end");
  useLayoutEffect(() => {
    if (following.current && text) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);
  return (
    <section
      ref={box}
      className={styles.terminal}
      aria-label={label}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must be reachable by keyboard.
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        following.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
      }}
    >
      <pre>{text.replace(COLOUR_CODE, "")}</pre>
    </section>
  );
}

/** A shell command, ready to be copied. */
export function Command({ label, text }: { label: string; text: string }): ReactNode {
  const code = useRef<HTMLElement>(null);
  const [outcome, setOutcome] = useState<"Copied" | "Selected">();
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("Copied");
    } catch {
      // Browsers keep the clipboard from pages that are neither local nor encrypted.
      if (code.current) getSelection()?.selectAllChildren(code.current);
      setOutcome("Selected");
    }
  };
  return (
    <figure className="stack tight">
      <figcaption className="muted small">{label}</figcaption>
      <div className={styles.command}>
        <code ref={code}>{text}</code>
        <button
          type="button"
          className="button compact"
          aria-live="polite"
          onClick={copy}
          onBlur={() => setOutcome(undefined)}
        >
          {outcome ?? "Copy"}
        </button>
      </div>
    </figure>
  );
}
