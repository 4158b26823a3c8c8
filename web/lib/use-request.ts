import { type MouseEvent, useRef, useState } from "react";

export interface Request {
  busy: boolean;
  error: unknown;
  /** It does nothing while an earlier request is under way. */
  send(request: () => Promise<unknown>): Promise<void>;
}

/** A request that `navigates` stays busy unless it fails, since the next page takes a while to come. */
export function useRequest({ navigates = false } = {}): Request {
  const [state, setState] = useState<Omit<Request, "send">>({ busy: false, error: undefined });
  const isTaken = useRef(false);
  async function send(request: () => Promise<unknown>): Promise<void> {
    if (isTaken.current) return;
    isTaken.current = true;
    setState({ busy: true, error: undefined });
    const error = await request().then(
      () => undefined,
      (failure: unknown) => failure,
    );
    isTaken.current = navigates && error === undefined;
    setState({ busy: isTaken.current, error });
  }
  return { ...state, send };
}

/** A little more than the time that desktops allow between the clicks of a double click. */
const DOUBLE_CLICK_MS = 700;
let lastPress = { atMs: 0, x: 0, y: 0 };

/** A quick request may put another button in the place of its own, such as the next row's. A second click is not for that. */
export function isSecondClick({ currentTarget }: MouseEvent): boolean {
  const { left, right, top, bottom } = currentTarget.getBoundingClientRect();
  const { atMs, x, y } = lastPress;
  const isInPlace = left <= x && x <= right && top <= y && y <= bottom;
  if (isInPlace && Math.abs(Date.now() - atMs) < DOUBLE_CLICK_MS) return true;
  lastPress = { atMs: Date.now(), x: (left + right) / 2, y: (top + bottom) / 2 };
  return false;
}
