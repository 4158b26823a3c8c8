/** What may be asked of a volume, by a command or by a run's settings. docs/volumes.md describes them. */
import { z } from "zod";
import { scalarText, writtenAs } from "./settings/from-text.ts";
import { guestPath, parseMib, wholeNumber } from "./settings/values.ts";

/** A volume's file is sparse, so this costs the host only what is written. */
export const DEFAULT_VOLUME_MIB = 8192;
/** Half of the least is its journal. */
const [LEAST_MIB, MOST_MIB] = [8, 1 << 20];

/** These two keep the kernel's command line under Linux's limit of 2,048 bytes. */
export const MAX_VOLUMES = 6;
const MAX_PATH_BYTES = 200;

export const VolumeSize = writtenAs(
  wholeNumber(LEAST_MIB, MOST_MIB),
  scalarText.transform(parseMib).pipe(z.number("must be a size in MiB or GiB, such as 64M or 10G")),
);

/** The path with no `.`, `..` or final slash. */
export function plainPath(path: string): string {
  const names: string[] = [];
  for (const name of path.split("/").filter((it) => it !== "" && it !== ".")) {
    if (name === "..") names.pop();
    else names.push(name);
  }
  return `/${names.join("/")}`;
}

/** Where a volume is mounted. */
export const MountPath = guestPath
  .regex(/^[^:"\p{Cc}]*$/u, "must not hold a colon, a double quote or a control character")
  .refine(
    (path) => new TextEncoder().encode(path).length <= MAX_PATH_BYTES,
    `must be at most ${MAX_PATH_BYTES} bytes long`,
  )
  .refine(
    (path) => !/^\/((dev|proc|sys)(\/|$)|$)/.test(plainPath(path)),
    "must not be /, or lie in /dev, /proc or /sys",
  );
