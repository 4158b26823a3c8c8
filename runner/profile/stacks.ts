/** A kernel's samples, as folded stacks with the names of functions. */
import { basename } from "node:path";
import { KERNEL_FRAME, type Profile } from "../../core/profile.ts";
import { reportsOf } from "../guest/failures.ts";
import type { Report } from "../guest/records.ts";
import type { Image } from "../image.ts";
import { openRootFile } from "../root-file.ts";
import { type Namer, readNamer } from "./symbols.ts";

const MAX_OBJECTS = 64;
const MAX_STACKS = 300;
const MAX_NAME_LENGTH = 120;

function tally(stacks: [string, number][]): [string, number][] {
  const counts = new Map<string, number>();
  for (const [stack, count] of stacks) counts.set(stack, (counts.get(stack) ?? 0) + count);
  return [...counts].sort(([, a], [, b]) => b - a);
}

/** A function of Linux's comes after the frame that names the kind of work. */
function withoutKernelFunction(stack: string): string {
  const frames = stack.split(";");
  return frames.at(-2)?.startsWith(KERNEL_FRAME) ? frames.slice(0, -1).join(";") : stack;
}

/** Beyond the commonest stacks, a sample loses its function in the kernel, then its callers, and then all but its count. */
function bounded(all: [string, number][]): Profile["stacks"] {
  const stacks = tally(
    all.map(([stack, count], rank) => [rank < MAX_STACKS / 2 ? stack : withoutKernelFunction(stack), count]),
  );
  const rare = tally(
    stacks.slice(MAX_STACKS).map(([stack, count]) => [`(rare callers);${stack.split(";").at(-1)}`, count]),
  );
  const rest = tally(rare.slice(MAX_STACKS).map(([, count]) => ["(rare callers)", count]));
  return [...stacks.slice(0, MAX_STACKS), ...rare.slice(0, MAX_STACKS), ...rest].map(([stack, count]) => ({
    stack,
    count,
  }));
}

export async function foldStacks(
  image: Image,
  reports: Report[],
  redact: (text: string) => string,
): Promise<Profile["stacks"]> {
  const objects = new Map<number, { label: string; namer: Namer }>();
  for (const { number, path, bytes } of reportsOf(reports, "object").slice(0, MAX_OBJECTS)) {
    // The program may have written a file of its own at that path.
    const file = await openRootFile(image, path);
    objects.set(number, {
      label: `[${basename(path)}]`,
      namer: file?.bytes === bytes ? await readNamer(file.read) : () => undefined,
    });
  }
  const nameOf = ([number, offset]: [number, number]): string => {
    const object = objects.get(number);
    return object ? object.namer(offset) || object.label : "[generated code]";
  };
  const clean = (name: string): string => redact(name).slice(0, MAX_NAME_LENGTH).replaceAll(";", ",");
  const stacks = reportsOf(reports, "sample").map(
    ({ stack, kernel, function: inner, count }): [string, number] => {
      const inKernel = [kernel, inner].flatMap((name) => (name ? KERNEL_FRAME + name : []));
      const frames = [...stack.map(nameOf).reverse(), ...inKernel];
      return [frames.map(clean).join(";") || "[unknown]", count];
    },
  );
  return bounded(tally(stacks));
}
