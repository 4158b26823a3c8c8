/** The results behind a page of figures. They are kept beside it, so that a few cases can be run again alone. */
import { readFile, rename, writeFile } from "node:fs/promises";
import { z } from "zod";
import { ResultSummary } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";

/** By case: its result, or why it has none. */
export const Saved = z.record(z.string(), z.union([ResultSummary, z.object({ failure: z.string() })]));
export type Saved = z.infer<typeof Saved>;

const BEGIN = "<!-- From here to the end mark, `unikiln results` rewrites this page. -->";
const END = "<!-- End of what `unikiln results` writes. -->";

export function resultOf(saved: Saved, name: string): ResultSummary | undefined {
  const found = saved[name];
  return found && "suite" in found ? found : undefined;
}

function dataPath(page: string): string {
  return `${page.replace(/\.md$/, "")}.json`;
}

function refusal(path: string, verb: string): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    throw new UnikilnError(
      "invalid_config",
      `Cannot ${verb} ${path} (${error.code}). Name a file in a folder that you can write to.`,
    );
  };
}

function readIfThere(path: string): Promise<string | undefined> {
  return readFile(path, "utf8").catch((error) =>
    error.code === "ENOENT" ? undefined : refusal(path, "read")(error),
  );
}

async function replace(path: string, text: string): Promise<void> {
  await writeFile(`${path}.new`, text).catch(refusal(path, "write"));
  await rename(`${path}.new`, path);
}

export async function readSaved(page: string): Promise<Saved> {
  const text = await readIfThere(dataPath(page));
  try {
    return text === undefined ? {} : Saved.parse(JSON.parse(text));
  } catch (cause) {
    throw new UnikilnError(
      "invalid_config",
      `${dataPath(page)} does not hold saved results. Move it away, or name another page.`,
      { cause },
    );
  }
}

/** Whatever the page says outside the two marks stays. */
export async function writeSaved(page: string, saved: Saved, tables: string): Promise<void> {
  const old = (await readIfThere(page)) ?? "# Results\n";
  const [begin, end] = [old.indexOf(BEGIN), old.indexOf(END)];
  const [before, after] =
    begin >= 0 && end > begin ? [old.slice(0, begin), old.slice(end + END.length)] : [`${old}\n`, "\n"];
  const cases = Object.entries(saved).map(
    ([name, result]) => `  ${JSON.stringify(name)}: ${JSON.stringify(result)}`,
  );
  await replace(dataPath(page), `{\n${cases.join(",\n")}\n}\n`);
  await replace(page, `${before}${BEGIN}\n\n${tables}\n\n${END}${after}`);
}
