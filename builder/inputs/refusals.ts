// What people send in place of a Linux program, and what to tell them: the cause, then the remedy.

import { CONFIG_NAME } from "../../client/config/config-file.ts";
import { UnikilnError } from "../../core/errors.ts";
import { SNAPSHOT_MARK } from "../../core/snapshot.ts";
import type { Candidate } from "./kind.ts";

export const REBUILD =
  "Rebuild it for x86-64 Linux (Go: CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build; Rust: --target x86_64-unknown-linux-musl).";
const USE_COMPILED = "Use a compiled x86-64 Linux program, a script that starts with #!, or a Dockerfile.";

/** Matched against the file's first bytes, one character for each byte. */
const SIGNATURES: [magics: string[], reason: string][] = [
  // A universal binary counts its few architectures where a Java class has its version, 45 or more.
  [
    [
      "\xca\xfe\xba\xbe\0\0\0\x01",
      "\xca\xfe\xba\xbe\0\0\0\x02",
      "\xca\xfe\xba\xbe\0\0\0\x03",
      "\xca\xfe\xba\xbe\0\0\0\x04",
      "\xca\xfe\xba\xbf",
      "\xcf\xfa\xed\xfe",
      "\xce\xfa\xed\xfe",
      "\xfe\xed\xfa",
    ],
    `is a macOS (Mach-O) program. ${REBUILD}`,
  ],
  [["\xca\xfe\xba\xbe"], `is a Java class, which needs a Java runtime. ${USE_COMPILED}`],
  [[SNAPSHOT_MARK], "is a snapshot, which only `unikiln run` takes. Use the image that it was taken of."],
  [["MZ"], `is a Windows program. ${REBUILD}`],
  [["\0asm"], `is a WebAssembly module. ${REBUILD}`],
  [
    ["!<arch>\ndebian-binary", "\xed\xab\xee\xdb"],
    "is a package archive. Unpack it and use the program inside.",
  ],
  [["!<arch>\n"], "is a static library archive, not a program. Link it into an executable and use that."],
  [
    ["PK\x03\x04", "\x1f\x8b", "BZh", "\xfd7zXZ", "\x28\xb5\x2f\xfd", "7z\xbc\xaf", "Rar!"],
    "is an archive that cannot be used here. Unpack it, or make it a tar or zip input.",
  ],
  [
    ["version https://git-lfs"],
    "is a Git LFS pointer, not the file itself. Run `git lfs pull` and try again.",
  ],
];

export function refusal(name: string, reason: string): UnikilnError {
  return new UnikilnError("unsupported_input", `${name} ${reason}`);
}

function reasonFor({ name, start }: Omit<Candidate, "path">): string {
  if (!start) return "is a folder. Name the program inside it.";
  if (start.length === 0) return "is empty. Check that its build or download finished, and try again.";
  const bytes = start.toString("latin1");
  if (bytes.startsWith("ustar", 257)) return "is a tar archive. Unpack it and use the program inside.";
  const known = SIGNATURES.find(([magics]) => magics.some((magic) => bytes.startsWith(magic)));
  if (known) return known[1];
  if (name.endsWith(CONFIG_NAME))
    return "holds settings, not a program. Use the program or the folder that it describes.";
  return `is ${start.includes(0) ? "not a Linux (ELF) program" : "a text file, not a program"}. ${USE_COMPILED}`;
}

export function refuseUnknown(candidate: Omit<Candidate, "path">): UnikilnError {
  return refusal(candidate.name, reasonFor(candidate));
}
