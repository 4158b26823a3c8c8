import { useState } from "react";

export interface Action {
  start: () => void;
  busy: boolean;
  error: unknown;
}

/** A button's request. Success leads elsewhere, so it stays busy unless it fails: a second click repeats nothing. */
export function useAction(request: () => Promise<unknown>): Action {
  const [state, setState] = useState<Omit<Action, "start">>({ busy: false, error: undefined });
  const start = (): void => {
    setState({ busy: true, error: undefined });
    request().catch((error: unknown) => setState({ busy: false, error }));
  };
  return { ...state, start };
}
