/**
 * Which of a folder's files are uploaded for a build: those that its Dockerfile or unikiln.yaml reads.
 * Version control and credentials go only where they are named. The command line and the pages both ask here.
 */
import { parseDocument } from "yaml";
import { z } from "zod";
import { contextSources, ignoreFilesOf, ignoreMatcher, topDockerfile } from "./dockerfile.ts";
import { includePaths, includesIn } from "./router/includes.ts";

const CONFIG = "unikiln.yaml";
const PRIVATE_NAME =
  /^\.(git|hg|svn|jj|ssh|aws|netrc|git-credentials|envrc|env|env\.(?!(.*\.)?(example|sample|template|dist)$).*)$/i;
const NAMES_SHOWN = 10;

export const isPrivateName = (name: string): boolean => PRIVATE_NAME.test(name);

/** Paths are relative to the folder, with `/` between their names. */
export interface FolderReader {
  topNames: string[];
  /** Undefined if there is no such file. */
  readText(path: string): Promise<string | undefined>;
  /** Those at any depth. */
  findDockerfiles(): string[];
}

/** `on_the_way` is a folder that may hold something needed. `withheld` would be needed, if it were not private. */
export type Need = "needed" | "on_the_way" | "withheld" | "unneeded";

/** A path's names, each of which may be a pattern. */
type Source = string[];

function namesIn(path: string): string[] {
  const names: string[] = [];
  for (const name of path.split("/")) {
    if (name === "..") names.pop();
    else if (name !== "" && name !== ".") names.push(name);
  }
  return names;
}

/** A class of characters counts as any character. */
export function matches(pattern: string, name: string): boolean {
  if (pattern === name) return true;
  if (!/[*?[\\]/.test(pattern)) return false;
  const expression = pattern.replace(/\*+|\?|\[.+?\]|\\?(.)/gsu, (token, character?: string) =>
    character ? `\\u{${character.codePointAt(0)?.toString(16)}}` : token.startsWith("*") ? ".*" : ".",
  );
  return new RegExp(`^${expression}$`, "su").test(name);
}

/** Whether the path is the source, lies inside it, or may lead to it. A variable or `**` may stand for any path. */
function relation(source: Source, names: string[]): "same" | "inside" | "above" | undefined {
  for (const [depth, pattern] of source.entries()) {
    const name = names[depth];
    if (name === undefined) return "above";
    if (/\$|\*\*/.test(pattern)) return depth === names.length - 1 ? "same" : "inside";
    if (!matches(pattern, name)) return undefined;
  }
  return names.length === source.length ? "same" : "inside";
}

/** `.env` and `.env*` name `.env`. `*` and `.*` only happen to match it. */
function namesEachPrivatePart(source: Source, names: string[]): boolean {
  const isNamed = (name: string): boolean =>
    source.some((part) => /^\*?\.\[?\w/.test(part) && matches(part, name));
  return names.filter(isPrivateName).every(isNamed);
}

export class NeededFiles {
  readonly #sources: Source[];
  readonly #followed = new Set<string>();
  readonly #ignores: (path: string) => boolean;

  constructor(
    /** What unikiln.yaml names, and the files that describe the build. No ignore file applies to them. */
    readonly listed: string[],
    readonly dockerfile?: string,
    copied: string[] = [],
    ignorePatterns: string[] = [],
  ) {
    const exceptions = ignorePatterns.flatMap((line) => /^\s*!(.+)/.exec(line)?.[1]?.trim() ?? []);
    this.#sources = [...copied, ...exceptions].map(namesIn);
    this.#ignores = ignoreMatcher(ignorePatterns);
  }

  needOf(path: string): Need {
    const names = path.split("/");
    const sources = [...this.listed.map(namesIn), ...(this.#ignores(path) ? [] : this.#sources)];
    const holding = sources.filter((source) => ["same", "inside"].includes(relation(source, names) ?? ""));
    if (holding.some((source) => namesEachPrivatePart(source, names))) return "needed";
    const leadsOn = (source: Source): boolean =>
      relation(source, names) !== undefined && namesEachPrivatePart(source, names);
    if ([...this.listed.map(namesIn), ...this.#sources].some(leadsOn)) return "on_the_way";
    return holding.length > 0 ? "withheld" : "unneeded";
  }

  /**
   * The builder takes an archive's only folder for a wrapper, and refuses an empty archive. Where leaving files out
   * has made one of those, an empty .dockerignore at the top mends it.
   */
  needsAnchor(topNames: string[]): boolean {
    const isWhole = this.listed.includes("");
    const [only = ""] = topNames;
    return (
      !isWhole &&
      topNames.length <= 1 &&
      only !== ".dockerignore" &&
      only !== this.dockerfile &&
      only !== CONFIG
    );
  }

  /** A link that the build reads through needs its target too. Returns whether that is a new need. */
  followLink(path: string, target: string): boolean {
    const names = path.split("/");
    const isRead = (source: Source): boolean => ["same", "above"].includes(relation(source, names) ?? "");
    const resolved = namesIn(`${path}/../${target}`).join("/");
    if (target.startsWith("/") || this.#followed.has(path)) return false;
    const isListed = this.listed.map(namesIn).some(isRead);
    if (isListed) this.listed.push(resolved);
    else if (this.#sources.some(isRead)) this.#sources.push(namesIn(resolved));
    else return false;
    this.#followed.add(path);
    return true;
  }
}

/** What to tell the user, so that an image never lacks a file in silence. */
export function describeWithheld(paths: string[]): string | undefined {
  if (paths.length === 0) return undefined;
  const more = paths.length > NAMES_SHOWN ? ` and ${paths.length - NAMES_SHOWN} more` : "";
  return (
    `Not uploaded, and so not in the image: ${paths.slice(0, NAMES_SHOWN).join(", ")}${more}. ` +
    'Such files may hold secrets. To send one, name it in a COPY, under "files" in unikiln.yaml, or as an extra file.'
  );
}

const optionalText = z.string().optional().catch(undefined);

/** Only the keys that name files. The builder says what is wrong with the rest. */
const NamedFiles = z
  .object({
    program: optionalText,
    dockerfile: optionalText,
    rules: optionalText,
    files: z.array(z.string()).optional().catch(undefined),
    companions: z
      .record(z.string(), z.object({ seed: optionalText }).catch({}))
      .optional()
      .catch(undefined),
  })
  .catch({});

async function readNamedFiles(folder: FolderReader): Promise<z.infer<typeof NamedFiles>> {
  const document = parseDocument((await folder.readText(CONFIG)) ?? "", { schema: "failsafe", merge: true });
  try {
    return NamedFiles.parse(document.toJS());
  } catch {
    return {};
  }
}

/** A name may start with the folder's own, as it does in an archive of the folder. */
async function findNamed(folder: FolderReader, named: string): Promise<string[]> {
  const names = namesIn(named.replaceAll("\\", "/"));
  const paths = [names.join("/"), names.slice(1).join("/")];
  for (const path of paths) if ((await folder.readText(path)) !== undefined) return [path];
  return folder.findDockerfiles();
}

/** What the rules may include, at any depth. A pattern's files are needed, but are not looked into. */
async function includedBy(folder: FolderReader, rules: string): Promise<string[]> {
  const base = rules.replace(/[^/]*$/, "");
  const files = new Set([rules.slice(base.length)]);
  for (const file of files) {
    const text = await folder.readText(namesIn(base + file).join("/"));
    for (const { name } of includesIn(text ?? ""))
      for (const path of includePaths(name, file)) files.add(path);
  }
  return [...files].map((file) => base + file);
}

/** `dockerfile` overrides the one that unikiln.yaml names. */
export async function findNeededFiles(folder: FolderReader, dockerfile?: string): Promise<NeededFiles> {
  const { topNames } = folder;
  const config = await readNamedFiles(folder);
  const { program, rules, files = [], companions = {} } = config;
  const hosts = files.map((file) => /^(.+?):\//s.exec(file)?.[1]);
  const seeds = Object.values(companions).map(({ seed }) => seed);
  const ruleFiles = rules ? await includedBy(folder, rules) : [];
  const listed = [CONFIG, program, ...ruleFiles, ...hosts, ...seeds].flatMap((path) =>
    path ? namesIn(path).join("/") : [],
  );
  const named = dockerfile || config.dockerfile || topDockerfile(topNames);
  if (program || (rules && !named)) return new NeededFiles(listed);

  // A saved image is needed whole, and so is a program or a folder that is the only thing here.
  const isSaved = topNames.includes("oci-layout") || (!named && topNames.includes("manifest.json"));
  if (isSaved || (!named && topNames.filter((name) => !isPrivateName(name)).length === 1))
    return new NeededFiles([""]);

  // Where it is unclear which is meant, the builder gets them all, and says what to set.
  const found = named ? await findNamed(folder, named) : folder.findDockerfiles();
  const [chosen] = found;
  if (!chosen || found.length > 1) return new NeededFiles([...listed, ...found]);
  const ignoreFiles = ignoreFilesOf(chosen);
  const ignoreText = (await Promise.all(ignoreFiles.map((path) => folder.readText(path)))).find(
    (it) => it !== undefined,
  );
  const copied = contextSources((await folder.readText(chosen)) ?? "");
  return new NeededFiles([...listed, chosen, ...ignoreFiles], chosen, copied, ignoreText?.split(/\r?\n/));
}
