// Which files an nftables ruleset includes. Both the builder and whoever packs an upload need to know.

/** Comments and other strings are matched too, so that nothing within them is taken for an `include`. */
const INCLUDE = /#.*|(?<![^\s;{])include[ \t]+"([^"\n]*)"|"[^"\n]*"/g;

export function includesIn(text: string): { name: string; start: number; end: number }[] {
  if (!text.includes("include")) return [];
  return [...text.matchAll(INCLUDE)].flatMap(({ 0: whole, 1: name, index }) =>
    name ? [{ name, start: index, end: index + whole.length }] : [],
  );
}

/**
 * Where to look for what the file `from` includes, in order, and relative to the main file's folder. No path leaves
 * that folder. An absolute one is of the machine that the rules were written for, so the folder stands for any of its
 * parents: `/etc/nftables.d/a.nft` may be `etc/nftables.d/a.nft`, `nftables.d/a.nft` or `a.nft`.
 */
export function includePaths(name: string, from = ""): string[] {
  const names = name.split("/").filter((it) => it !== "" && it !== ".");
  if (names.includes("..") || names.length === 0) return [];
  const ends = names.map((_, at) => names.slice(at).join("/"));
  // A bare pattern would take in files that have nothing to do with it.
  if (name.startsWith("/")) return ends.filter((path) => path.includes("/") || !/[*?[]/.test(path));
  return [...new Set([from.replace(/[^/]*$/, "") + names.join("/"), names.join("/")])];
}
