import { UnikilnError } from "../../core/errors.ts";

const REASONS: Record<string, string> = {
  ENOENT: "there is no such file or folder. Check the path",
  ENOTDIR: "part of its path is not a folder. Check the path",
  EISDIR: "it is a folder. Name a file",
  ELOOP: "its symbolic links form a loop. Check where they point",
  ENAMETOOLONG: "its name is too long. Shorten it",
  EACCES: "permission is denied. Check its owner and mode",
  EPERM: "permission is denied. Check its owner and mode",
  EROFS: "the disk is read-only. Choose another place",
  ENOSPC: "the disk is full. Free some space",
  EDQUOT: "the disk quota is used up. Free some space",
};

/** Turns a failed system call into a sentence. Any other error is returned as it is. */
export function fileError(error: unknown, action: "read" | "write", path: string | Buffer): unknown {
  const reason = REASONS[(error as NodeJS.ErrnoException | undefined)?.code ?? ""];
  if (!reason) return error;
  return new UnikilnError("invalid_request", `Cannot ${action} ${path}: ${reason}.`, { cause: error });
}

/** Runs `read`, and explains its failure as one to read `path`. */
export function reading<T>(path: string | Buffer, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw fileError(error, "read", path);
  }
}
