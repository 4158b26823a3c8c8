import { type ComponentProps, type ReactNode, useId } from "react";
import { Prose } from "../ui/prose.tsx";
import styles from "./settings.module.css";

/** What ties a control to its label and its hint, and keeps a phone's keyboard from correcting it. */
export type ControlProps = Pick<
  ComponentProps<"input">,
  "id" | "aria-describedby" | "aria-invalid" | "autoCapitalize" | "autoComplete" | "spellCheck"
>;

interface Props {
  label: string;
  hint?: string;
  /** Shown in place of the hint. */
  problem: string | undefined;
  /** Whether it takes the whole width of its column. */
  isWide?: boolean;
  children: (control: ControlProps) => ReactNode;
}

export function Field({ label, hint, problem, isWide, children }: Props): ReactNode {
  const id = useId();
  return (
    <div className={`${styles.field} ${isWide ? styles.wide : ""}`}>
      <label htmlFor={id}>{label}</label>
      {children({
        id,
        "aria-describedby": `${id}-hint`,
        "aria-invalid": Boolean(problem),
        autoCapitalize: "off",
        autoComplete: "off",
        spellCheck: false,
      })}
      <p id={`${id}-hint`} className={problem ? styles.problem : styles.hint}>
        {problem ? <Prose text={problem} /> : hint}
      </p>
    </div>
  );
}

/** For a setting that has no one control to mark. It takes the focus in that control's place. */
export function Problem({ text }: { text: string | undefined }): ReactNode {
  return (
    text && (
      <p className={`${styles.problem} ${styles.wide}`} tabIndex={-1} data-invalid>
        <Prose text={text} />
      </p>
    )
  );
}

interface TickProps {
  label: string;
  isOn: boolean;
  onChange: (isOn: boolean) => void;
}

export function Tick({ label, isOn, onChange }: TickProps): ReactNode {
  return (
    <label className={styles.tick}>
      <input type="checkbox" checked={isOn} onChange={(event) => onChange(event.target.checked)} />
      {label}
    </label>
  );
}
