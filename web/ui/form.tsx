/** Small forms and buttons that make one request each. Whatever goes wrong, what was typed stays. */
import { type ComponentProps, type ReactNode, type SubmitEvent, useId, useState } from "react";
import styles from "./form.module.css";
import { Failed } from "./states.tsx";

function useRequest(): {
  busy: boolean;
  error: unknown;
  send(request: () => Promise<unknown>): Promise<void>;
} {
  const [state, setState] = useState<{ busy: boolean; error: unknown }>({ busy: false, error: undefined });
  async function send(request: () => Promise<unknown>): Promise<void> {
    setState({ busy: true, error: undefined });
    const error = await request().then(
      () => undefined,
      (failure: unknown) => failure,
    );
    setState({ busy: false, error });
  }
  return { ...state, send };
}

interface FormProps {
  action: string;
  layout?: "row" | "column";
  /** `field` gives a control's value by its name: "" if it has none, or is not ticked. */
  onSubmit(field: (name: string) => string): Promise<unknown>;
  children: ReactNode;
}

export function Form({ action, layout = "row", onSubmit, children }: FormProps): ReactNode {
  const { busy, error, send } = useRequest();
  const submit = (event: SubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const form = event.currentTarget;
    const values = new FormData(form);
    void send(() => onSubmit((name) => String(values.get(name) ?? "")).then(() => form.reset()));
  };
  return (
    <form className="stack" method="post" aria-label={action} onSubmit={submit}>
      <div className={layout === "row" ? styles.fields : "stack"}>
        {children}
        <div>
          <button type="submit" className="button primary" disabled={busy}>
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
  children: ReactNode;
}

export function RequestButton({
  request,
  confirm,
  label,
  size = "compact",
  children,
}: ButtonProps): ReactNode {
  const { busy, error, send } = useRequest();
  return (
    <>
      <button
        type="button"
        className={`button ${size === "compact" ? "compact" : ""} ${confirm ? "danger" : ""}`}
        aria-label={label}
        disabled={busy}
        onClick={() => (!confirm || window.confirm(confirm)) && send(request)}
      >
        {children}
      </button>
      {error !== undefined && <Failed error={error} />}
    </>
  );
}
