import { InvalidArgumentError } from "commander";
import { API_PREFIX } from "../core/api.ts";

/** A commander parser for `--server`. The address of the API will do too. */
export function parseServer(text: string): string {
  const url = URL.canParse(text.trim()) ? new URL(text.trim()) : undefined;
  const isPlain = url && /^https?:$/.test(url.protocol) && !url.username;
  if (isPlain && ["", API_PREFIX].includes(url.pathname.replace(/\/+$/, ""))) return url.origin;
  throw new InvalidArgumentError("It must be the service's address, such as https://unikiln.example.com.");
}
