/**
 * The tables in docs/ that are made from declarations in the source. In its page, a table stands between the lines
 * `<!-- generated: NAME -->` and `<!-- end -->`. `npm run docs` rewrites them, and a test fails while one is stale.
 */
import { ENVIRONMENT_TABLES } from "../core/environment/docs.ts";
import { SETTINGS_TABLES } from "../core/settings/docs.ts";

/** Rows of Markdown cells, with the heading first. */
type Table = string[][];

/** By page, and then by the name in the marker. */
export const PAGES: Record<string, Record<string, () => Table>> = {
  "docs/environment.md": ENVIRONMENT_TABLES,
  "docs/settings.md": SETTINGS_TABLES,
};

function markdownOf([heading = [], ...rows]: Table): string {
  const line = (cells: string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [heading, heading.map(() => "---"), ...rows].map(line).join("\n");
}

/** The page with its tables up to date. Throws unless it has a marker for each table, and no other. */
export function regenerate(page: string, tables: Record<string, () => Table>): string {
  const unplaced = new Set(Object.keys(tables));
  const text = page.replace(/<!-- generated: (.+?) -->\n.*?<!-- end -->/gs, (_, name: string) => {
    const table = tables[name];
    if (!table) throw new Error(`The page has a marker for "${name}", and there is no such table.`);
    unplaced.delete(name);
    return `<!-- generated: ${name} -->\n\n${markdownOf(table())}\n\n<!-- end -->`;
  });
  if (unplaced.size > 0) throw new Error(`The page has no marker for: ${[...unplaced].join(", ")}.`);
  return text;
}
