/** What can be told from a Dockerfile's name and text, without building it. */
import dockerignore, { type Ignore } from "@balena/dockerignore";
import { UnikilnError } from "./errors.ts";

/** In order of preference. Windows adds ".txt" unasked. */
const USUAL_NAMES = [/^Dockerfile$/, /^Containerfile$/, /^(docker|container)file(\.txt)?$/i];
export const ANY_DOCKERFILE_NAME = /^((docker|container)file(\..+)?|.+\.dockerfile)$/i;

export function topDockerfile(names: string[]): string | undefined {
  return USUAL_NAMES.flatMap((pattern) => names.toSorted().filter((name) => pattern.test(name)))[0];
}

/** Whether a path lies among other people's files, where a Dockerfile is not the project's own. */
export function isForeignPath(path: string): boolean {
  return /(^|\/)(node_modules|\.git|\.devcontainer|vendor)(\/|$)/.test(path);
}

/** Whether a file is taken for the Dockerfile when none is named, and none is at the top. */
export function isDockerfilePath(path: string): boolean {
  const name = path.slice(path.lastIndexOf("/") + 1);
  return ANY_DOCKERFILE_NAME.test(name) && !name.endsWith(".dockerignore") && !isForeignPath(path);
}

/** Returns a test of whether the patterns of a .dockerignore leave a path out. */
export function ignoreMatcher(patterns: string[]): (path: string) => boolean {
  // Docker takes these as plain characters, and the library would pass them on to a regular expression.
  const escaped = patterns.map((line) =>
    line.replace(/\\.|[+(){}|]/g, (text) => (text.length === 1 ? `\\${text}` : text)),
  );
  const matcher = (dockerignore as unknown as (options: object) => Ignore)({ ignorecase: false }).add(
    escaped,
  );
  return (path) => {
    try {
      return patterns.length > 0 && matcher.ignores(path);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      throw new UnikilnError(
        "invalid_config",
        `.dockerignore has a pattern that cannot be read. Close each "[", or write it as "\\[". (${error.message})`,
      );
    }
  };
}

/** The files that may say what a Dockerfile's context leaves out. The first that exists applies. */
export function ignoreFilesOf(dockerfile: string): string[] {
  return [`${dockerfile}.dockerignore`, ".dockerignore", ".containerignore"];
}

/** One instruction a line, without comments. The lines of a here-document are read as instructions too. */
function instructionsOf(text: string): string[] {
  const continuation = /^#\s*escape\s*=\s*`/im.test(text) ? /`[ \t]*\n/g : /\\[ \t]*\n/g;
  const lines = text.split(/\r?\n/).filter((line) => !/^\s*(#|$)/.test(line));
  return lines.join("\n").replace(continuation, "").split("\n");
}

function copiedBy(operands: string): string[] {
  const [, flags = "", paths = ""] = /^((?:--\S+\s+)*)(.*)$/.exec(operands) ?? [];
  if (/(^|\s)--from=/.test(flags)) return [];
  const words = paths.startsWith('["') || /^\[\s+"/.test(paths) ? /"[^"]*"/g : /(?:"[^"]*"|'[^']*'|\S)+/g;
  return (paths.match(words) ?? [])
    .slice(0, -1)
    .map((word) => word.replace(/"([^"]*)"|^'([^']*)'$/g, "$1$2"))
    .filter((source) => !/^(<<|git@|\w+:\/\/)/.test(source));
}

/** A mount is a bind mount of the whole context, unless it says otherwise. */
function mountedBy(operands: string): string[] {
  return [...operands.matchAll(/--mount=((?:"[^"]*"|\S)+)/g)].flatMap(([, list = ""]) => {
    const pairs = list.replaceAll('"', "").split(",");
    const options = Object.fromEntries(pairs.map((pair) => pair.split("=")));
    const { type = "bind", from, src = ".", source = src } = options;
    return from || !/^bind$|\$/i.test(type) ? [] : [source];
  });
}

/** The paths and patterns that any stage reads from the context, as they are written. It errs towards more. */
export function contextSources(text: string): string[] {
  return instructionsOf(text).flatMap((line) => {
    const [, keyword, operands = ""] = /^\s*(?:ONBUILD\s+)?(COPY|ADD|RUN)\s+(.*)$/i.exec(line) ?? [];
    if (!keyword) return [];
    return keyword.toUpperCase() === "RUN" ? mountedBy(operands) : copiedBy(operands);
  });
}
