/** Sets of whole numbers, as sorted, disjoint, inclusive ranges. */
export type Range = readonly [low: bigint, high: bigint];
export type Ranges = readonly Range[];

export function only(...values: (number | bigint)[]): Ranges {
  return union(values.map((value) => [BigInt(value), BigInt(value)]));
}

export function compareBigInts(a: bigint, b: bigint): number {
  return Number(a > b) - Number(a < b);
}

export function union(ranges: readonly Range[]): Ranges {
  const merged: [bigint, bigint][] = [];
  for (const [low, high] of ranges.toSorted((a, b) => compareBigInts(a[0], b[0]))) {
    const last = merged.at(-1);
    if (!last || low > last[1] + 1n) merged.push([low, high]);
    else if (high > last[1]) last[1] = high;
  }
  return merged;
}

export function complement(ranges: Ranges, max: bigint): Ranges {
  const lows = [0n, ...ranges.map(([, high]) => high + 1n)];
  return lows.map((low, at): Range => [low, (ranges[at]?.[0] ?? max + 1n) - 1n]).filter(([a, b]) => a <= b);
}

export function intersection(a: Ranges, b: Ranges, max: bigint): Ranges {
  return complement(union([...complement(a, max), ...complement(b, max)]), max);
}

export function bytesWhere(test: (byte: number) => boolean): Ranges {
  return only(...Array.from({ length: 256 }, (_, byte) => byte).filter(test));
}
