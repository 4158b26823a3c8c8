/** Small forms and buttons that make one request each. Whatever goes wrong, what was typed stays. */
import { type ComponentProps, type MouseEvent, type ReactNode, type SubmitEvent, useId } from "react";
import type { z } from "zod";
import { UnikilnError } from "../../core/errors.ts";
import { describeFault } from "../../core/settings/from-text.ts";
import { isSecondClick, useRequest } from "../lib/use-request.ts";
import styles from "./form.module.css";
import { Failed } from "./states.tsx";

type Schemas = Record<string, z.ZodType>;

/** The API would name a field by its place in the request, so the form refuses first, by the field's label. */
function check(form: HTMLFormElement, schemas: Schemas): void {
  for (const [name, schema] of Object.entries(schemas)) {
    const control = form.elements.namedItem(name) as HTMLInputElement;
    const { error } = schema.safeParse(control.value);
    if (!error) continue;
    control.focus();
    throw new UnikilnError("invalid_request", `${control.labels?.[0]?.textContent}: ${describeFault(error)}`);
  }
}

interface FormProps {
  action: string;
  layout?: "row" | "column";
  /** By a control's name, what the API takes for it. */
  schemas: Schemas;
  /** `field` gives a control's value by its name: "" if it has none, or is not ticked. */
  onSubmit(field: (name: string) => string): Promise<unknown>;
  children: ReactNode;
}

export function Form({ action, layout = "row", schemas, onSubmit, children }: FormProps): ReactNode {
  const { busy, error, send } = useRequest();
  const submit = (event: SubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const form = event.currentTarget;
    const values = new FormData(form);
    void send(async () => {
      check(form, schemas);
      await onSubmit((name) => String(values.get(name) ?? ""));
      form.reset();
    });
  };
  return (
    <form className="stack" method="post" aria-label={action} onSubmit={submit}>
      <div className={layout === "row" ? styles.fields : "stack"}>
        {children}
        <div>
          <button type="submit" className="button primary" aria-disabled={busy}>
            {action}
          </button>
        </div>
      </div>
      {error !== undefined && <Failed error={error} />}
    </form>
  );
}

export function Input({ label, ...props }: { label: string } & ComponentProps<"input">): ReactNode {
  const id = useId();
  return (
    <div className={styles.field}>
      <label htmlFor={id}>{label}</label>
      <input
        id={id}
        type="text"
        required
        autoCapitalize="off"
        autoComplete="off"
        spellCheck={false}
        {...props}
      />
    </div>
  );
}

export function TextArea({ label, ...props }: { label: string } & ComponentProps<"textarea">): ReactNode {
  const id = useId();
  return (
    <div className={styles.field}>
      <label htmlFor={id}>{label}</label>
      <textarea
        id={id}
        rows={1}
        required
        autoCapitalize="off"
        autoComplete="off"
        spellCheck={false}
        {...props}
      />
    </div>
  );
}

interface SelectProps extends ComponentProps<"select"> {
  label: string;
  options: [value: string, text: string][];
}

export function Select({ label, options, ...props }: SelectProps): ReactNode {
  const id = useId();
  return (
    <div className={styles.field}>
      <label htmlFor={id}>{label}</label>
      <select id={id} {...props}>
        {options.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}

export function Check({ label, ...props }: { label: string } & ComponentProps<"input">): ReactNode {
  return (
    <label className={styles.check}>
      <input type="checkbox" {...props} />
      {label}
    </label>
  );
}

export function Fields({ children }: { children: ReactNode }): ReactNode {
  return <div className={styles.fields}>{children}</div>;
}

export function Narrow({ children }: { children: ReactNode }): ReactNode {
  return <div className={`stack ${styles.narrow}`}>{children}</div>;
}

interface ButtonProps {
  request(): Promise<unknown>;
  /** A question to ask first, for what cannot be undone. */
  confirm?: string;
  /** Its name for those who cannot see which row it is in. */
  label?: string;
  size?: "compact" | "full";
  /** Whether success leads to another page. */
  navigates?: boolean;
  children: ReactNode;
}

/** While busy it is not `disabled`, which would take the keyboard's focus away. */
export function RequestButton({
  request,
  confirm,
  label,
  size = "compact",
  navigates,
  children,
}: ButtonProps): ReactNode {
  const { busy, error, send } = useRequest({ navigates });
  function press(event: MouseEvent): void {
    if (!busy && !isSecondClick(event) && (!confirm || window.confirm(confirm))) void send(request);
  }
  return (
    <>
      <button
        type="button"
        className={`button ${size === "compact" ? "compact" : ""} ${confirm ? "danger" : ""}`}
        aria-label={label}
        aria-disabled={busy}
        onClick={press}
      >
        {children}
      </button>
      {error !== undefined && <Failed error={error} />}
    </>
  );
}
