/** A guest's reports, as a compatibility report, and the part of that which may explain a failure. */
import { basename, join } from "node:path";
import { type Compatibility, describeMissing, describeUnimplemented } from "../../core/compatibility.ts";
import type { GuestConsole } from "./console.ts";
import type { Report } from "./records.ts";

/** What the C library looks for in every program, and seldom finds on any system. */
const ROUTINE =
  /^\/etc\/(ld\.so\.(preload|cache|nohwcap)|ld-musl-x86_64\.path)$|\/nscd\/|\/(glibc-hwcaps|tls|haswell|avx512_1|x86_64)\/(.*\/)?[^/]+\.so[.\d]*$|\/lib[^/]*\/(.*\/)?(glibc-hwcaps\/[^/]+|tls|haswell|avx512_1|x86_64)$/;

/** What runtimes and their libraries look for as they start or search for a module, and do well without. */
const OPTIONAL = [
  /^\/(sys|proc)\//,
  /^\/etc\/(localtime|timezone|nsswitch\.conf|host\.conf|gai\.conf|netsvc\.conf|mdns\.allow|malloc\.conf|machine-id|mime\.types|(apache2?|httpd\/conf)\/mime\.types|gcrypt\/.*|gnutls\/.*|selinux\/.*)$/,
  /\/(zoneinfo|zoneinfo\.zip|locale|gconv|share\/mime)(\/|$)|\/openssl\.cnf$/,
  /\/(pyvenv\.cfg|pybuilddir\.txt|python\d+\.zip|Modules\/Setup\.local|lib-dynload|os\.pyc?|__init__\.[^/]+|[^/]+\._pth)$|\/__pycache__(\/|$)|\/(site|dist)-packages$/,
  /\/(package\.json|node_modules|\.node_modules|\.node_libraries|\.hotspotrc|\.hotspot_compiler)$/,
];
const isNeeded = (path: string): boolean => !OPTIONAL.some((pattern) => pattern.test(path));

/** A runtime's own report of an error, which says what the cause is. */
const EXCEPTION = /^(panic: |fatal error: |[\w.]*(Error|Exception)\b)|Assertion .* failed/;
const LACKS_SOMETHING =
  /no such|not? ?found|ENOENT|(cannot|can't|could not|unable to|failed to) (find|open|load|read)|missing|not exist|unknown time zone|no module/i;
const RECENT_CHARACTERS = 4000;
/** A program that fails for want of a file has most often just looked for it. */
const MAX_UNNAMED = 3;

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

/** Those that the output names: by the whole path, or by a file's name that could be no ordinary word. */
function namedIn(output: string, paths: string[]): string[] {
  const words = new Set(output.split(/[^\p{L}\p{N}_.+@/-]+/u).map((word) => word.replace(/^\.\/|\.+$/g, "")));
  return paths.filter((path) => {
    const names = path.split("/");
    const ends = names.map((_, index) => names.slice(index).join("/"));
    return ends.some((end) => /[./]/.test(end) && (/\s/.test(end) ? output.includes(end) : words.has(end)));
  });
}

/** A search along `PATH` that misses a command in the first folder, and not in every one, has found it. */
export function withoutFoundCommands(missing: string[], searchPath: string | undefined): string[] {
  const folders = searchPath?.split(":").filter((folder) => folder.startsWith("/")) ?? [];
  return missing.filter((path) => {
    const places = folders.map((folder) => join(folder, basename(path)));
    const absent = places.map((place) => missing.includes(place));
    return !(places.includes(path) && absent[0] && absent.includes(false));
  });
}

/** The missing files that may be why a program failed. `output` is the end of what it printed. */
export function suspectsAmong(missing: string[], output: string, lastWords = ""): string[] {
  const named = namedIn(output.slice(-RECENT_CHARACTERS), missing);
  const suspects = LACKS_SOMETHING.test(output) ? named : named.filter(isNeeded);
  if (suspects.length > 0) return suspects;
  if (EXCEPTION.test(lastWords) && !LACKS_SOMETHING.test(lastWords)) return [];
  // A search for a library or a command tries one name in several folders, and counts once.
  const others = missing.filter(isNeeded);
  const names = [...new Set(others.map((path) => basename(path)).reverse())].slice(0, MAX_UNNAMED);
  return others.filter((path) => names.includes(basename(path)));
}

/** For a program that has failed: a sentence for each kind of thing that it did not get, and that may be the cause. */
export function describeCauses(console: GuestConsole): string[] {
  const compatibility = compatibilityOf(console.reports, (text) => console.redact(text));
  const missing = withoutFoundCommands(compatibility.missing, console.searchPath);
  const suspects = suspectsAmong(missing, console.programText(), console.lastWords()?.text);
  return [...describeUnimplemented(compatibility), ...describeMissing(suspects)];
}
