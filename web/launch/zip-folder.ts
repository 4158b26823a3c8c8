/** Zips a chosen folder in the page's memory, with only the files that its build needs. */
import { type Zippable, zipSync } from "fflate";
import { isDockerfilePath } from "../../core/dockerfile.ts";
import { UnikilnError } from "../../core/errors.ts";
import { findNeededFiles, isPrivateName } from "../../core/needed-files.ts";
import { decodeSource } from "../../core/text.ts";

const MAX_FOLDER_BYTES = 256 * 2 ** 20;
const MAX_FOLDER_FILES = 60_000;

/** `.git` for `.git/HEAD`. */
function privatePartOf(path: string): string {
  const names = path.split("/");
  return names.slice(0, names.findIndex(isPrivateName) + 1).join("/");
}

/** `withheld` lists the private files that a local build would have had. */
export async function zipFolder(
  chosen: File[],
  dockerfile?: string,
): Promise<{ file: File; withheld: string[] }> {
  const name = chosen[0]?.webkitRelativePath.split("/")[0];
  if (!name)
    throw new UnikilnError(
      "invalid_request",
      "That folder is empty. Choose the one that holds the Dockerfile.",
    );
  const all = new Map(chosen.map((file) => [file.webkitRelativePath.slice(name.length + 1), file]));
  const paths = [...all.keys()];
  const topNamesOf = (list: string[]): string[] => [
    ...new Set(list.map((path) => path.replace(/\/.*/s, ""))),
  ];
  const needed = await findNeededFiles(
    {
      topNames: topNamesOf(paths),
      async readText(path) {
        const file = all.get(path);
        return file && decodeSource(new Uint8Array(await file.arrayBuffer()), path);
      },
      findDockerfiles: () => paths.filter(isDockerfilePath),
    },
    dockerfile,
  );

  const files = [...all].filter(([path]) => needed.needOf(path) === "needed");
  const bytes = files.reduce((sum, [, file]) => sum + file.size, 0);
  if (files.length > MAX_FOLDER_FILES || bytes > MAX_FOLDER_BYTES) {
    throw new UnikilnError(
      "too_large",
      "The build needs over 256 MiB or 60,000 of that folder's files. Add a .dockerignore, or use unikiln submit.",
    );
  }
  const entries: Zippable = {};
  for (const [path, file] of files) {
    // A zip has no times before 1980.
    const mtime = Math.max(file.lastModified, Date.UTC(1980, 0, 2));
    entries[`${name}/${path}`] = [new Uint8Array(await file.arrayBuffer()), { mtime }];
  }
  if (needed.needsAnchor(topNamesOf(files.map(([path]) => path))))
    entries[`${name}/.dockerignore`] = new Uint8Array();
  const withheld = paths.filter((path) => needed.needOf(path) === "withheld").map(privatePartOf);
  return {
    file: new File([zipSync(entries, { level: 0 }) as BlobPart], `${name}.zip`),
    withheld: [...new Set(withheld)].sort(),
  };
}
