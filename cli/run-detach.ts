/** Hands a named guest to a keeper of its own, in the background: run-keeper.ts. It outlives this command. */
import { spawn } from "node:child_process";
import { extname } from "node:path";
import { fileURLToPath } from "node:url";
import { type ErrorCode, UnikilnError } from "../core/errors.ts";
import type { NamedGuest } from "../runner/named/store.ts";

/** What the keeper tells the command that started it, until the program runs. */
export type KeeperNews = { said: string } | { started: true } | { code: ErrorCode; message: string };

/** The guest's folder, with its lock. */
export const FOLDER_FD = 3;

/** `guest` has been claimed. Returns once its program has started, and throws the keeper's error if it does not. */
export function detach(guest: NamedGuest, { isNew }: { isNew: boolean }): Promise<void> {
  const script = fileURLToPath(new URL(`./run-keeper${extname(import.meta.url)}`, import.meta.url));
  const keeper = spawn(process.execPath, [script, guest.name, isNew ? "new" : "again"], {
    detached: true,
    stdio: ["ignore", "ignore", "ignore", guest.fd, "ipc"],
  });
  return new Promise<void>((resolve, reject) => {
    keeper.on("message", (news: KeeperNews) => {
      if ("said" in news) process.stderr.write(news.said);
      else if ("started" in news) resolve();
      else reject(new UnikilnError(news.code, news.message));
    });
    keeper.on("error", reject).on("disconnect", () => {
      reject(new UnikilnError("cancelled", `${guest.name} was stopped before its program started.`));
    });
  }).finally(() => {
    if (keeper.connected) keeper.disconnect();
    keeper.unref();
  });
}
