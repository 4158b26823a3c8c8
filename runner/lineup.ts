/** The targets of a run, by the names that its result gives them. */
import { BASE_TARGET, type Environment, type TargetName } from "../core/config.ts";
import { type Rig, requireTarget } from "./boot.ts";
import type { Image } from "./image.ts";
import { type ForeignFiles, foreignTarget } from "./targets/foreign.ts";
import { TARGETS } from "./targets/index.ts";
import type { Target } from "./targets/target.ts";

export interface Entrant {
  name: string;
  target: Target;
  rig: Rig;
}

export interface Others {
  /** A second image, to compare the first with in place of any other target. */
  base?: Image;
  /** Its secret variables, in place of the first image's. */
  baseEnv?: Environment;
  foreign?: ForeignFiles;
}

/** Throws, with the remedy, if one of them cannot run. */
export async function lineUp(
  rig: Rig,
  names: TargetName[],
  { base, baseEnv = rig.env, foreign }: Others,
): Promise<Entrant[]> {
  const entrants: Entrant[] = (base ? (["unikernel"] as const) : names).map((name) => ({
    name,
    target: TARGETS[name],
    rig,
  }));
  if (base) {
    const machine = { ...rig.machine, disk: base.root };
    entrants.push({
      name: BASE_TARGET,
      target: TARGETS.unikernel,
      rig: { ...rig, image: base, machine, env: baseEnv },
    });
  }
  if (foreign) entrants.push({ name: foreign.name, target: await foreignTarget(foreign), rig });
  for (const entrant of entrants) requireTarget(entrant.rig, entrant.target, entrant.name);
  return entrants;
}
