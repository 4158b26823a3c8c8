/** A guest's reports, as a compatibility report. */
import { type Compatibility, describeMissing, describeUnimplemented } from "../../core/compatibility.ts";
import type { Report } from "./records.ts";

/** What the C library looks for in every program, and seldom finds on any system. */
const ROUTINE =
  /^\/etc\/(ld\.so\.(preload|cache|nohwcap)|ld-musl-x86_64\.path)$|\/nscd\/|\/(glibc-hwcaps|tls|haswell|avx512_1|x86_64)\/(.*\/)?[^/]+\.so[.\d]*$|\/lib[^/]*\/(.*\/)?(glibc-hwcaps\/[^/]+|tls|haswell|avx512_1|x86_64)$/;

/** `redact` takes secrets out, since a program may make a path of one. */
export function compatibilityOf(reports: Report[], redact: (text: string) => string = String): Compatibility {
  const calls = reports.flatMap((report) => (report.event === "unimplemented" ? report.call : []));
  const paths = reports.flatMap((report) => (report.event === "missing" ? report.path : []));
  return {
    unimplemented: [...new Set(calls.map(redact))],
    missing: [...new Set(paths.filter((path) => !ROUTINE.test(path)).map(redact))],
  };
}

export function mergeCompatibility(all: Compatibility[]): Compatibility {
  return {
    unimplemented: [...new Set(all.flatMap(({ unimplemented }) => unimplemented))],
    missing: [...new Set(all.flatMap(({ missing }) => missing))],
  };
}

/** A sentence for each kind of thing that the program did not get. */
export function describeCompatibility(reports: Report[], redact?: (text: string) => string): string[] {
  const compatibility = compatibilityOf(reports, redact);
  return [...describeUnimplemented(compatibility), ...describeMissing(compatibility)];
}
