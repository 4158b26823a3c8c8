import { type ReactNode, useEffect, useRef, useState } from "react";
import { Input } from "./form.tsx";

const PAUSE_MS = 300;

interface Props {
  label: string;
  /** As the address has it. */
  value: string;
  /** One word that is typed makes one step of the browser's history. */
  onChoose(value: string, how: "push" | "replace"): void;
}

/** A filter that is typed. It takes effect at a pause in the typing, and follows Back. */
export function TypedChoice({ label, value, onChoose }: Props): ReactNode {
  const [text, setText] = useState(value);
  const chosen = useRef(value);
  const timer = useRef<number>(undefined);
  useEffect(() => {
    if (value !== chosen.current) setText(value);
    chosen.current = value;
  }, [value]);
  useEffect(() => () => clearTimeout(timer.current), []);

  function type(typed: string): void {
    setText(typed);
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => {
      const how = chosen.current && typed.trim() ? "replace" : "push";
      if (typed.trim() === chosen.current) return;
      chosen.current = typed.trim();
      onChoose(chosen.current, how);
    }, PAUSE_MS);
  }
  return (
    <Input
      label={label}
      placeholder="All"
      required={false}
      value={text}
      onChange={({ target }) => type(target.value)}
    />
  );
}
