/** The public API's bodies. Outside scripts read them: add fields, never rename one. */
import { z } from "zod";
import { ImageDetails } from "./build.ts";
import { Environment } from "./config.ts";
import { ERROR_STATUS, type ErrorCode } from "./errors.ts";
import { DEFAULT_HYPERVISOR, HypervisorName } from "./hypervisors.ts";
import { IMAGE_REFERENCE } from "./reference.ts";
import { Progress, Result } from "./result.ts";
import { withoutConflicts } from "./settings/conflicts.ts";
import { BuildOverrides, RunOverrides } from "./settings/index.ts";
import { SuiteName } from "./suites.ts";
import { MAX_EXTRA_FILES, withinTextLimits } from "./text-limits.ts";

export const API_PREFIX = "/api/v1";

export const Id = z.uuid("must be an id that this service gave out");
export const Sha256 = z.string().regex(/^[0-9a-f]{64}$/);
export const Time = z.iso.datetime();
export const Name = z.string().min(1, "must not be empty").max(255, "must have at most 255 characters");
/** A name for people to read and click, so it must have something to see. */
export const Title = Name.trim().refine((title) => /[^\s\p{Cf}]/u.test(title), "must not be blank");

export const ProjectName = z
  .string()
  .trim()
  .toLowerCase()
  .regex(
    /^[a-z0-9][a-z0-9._-]{0,63}$/,
    "must be up to 64 letters, digits, '.', '_' and '-', and begin with a letter or digit",
  );

/** Without `project`, a request is for its token's project, or else the first that its user joined. */
export const InProject = z.strictObject({ project: ProjectName.optional() });

export const Commit = z
  .string()
  .toLowerCase()
  .regex(/^[0-9a-f]{4,64}$/, "must be a commit's hash");

/** Where in version control a build's input came from. */
export const Revision = z.strictObject({
  commit: Commit.optional(),
  branch: Name.optional(),
  pullRequest: z.int32().positive().optional(),
});
export type Revision = z.infer<typeof Revision>;

export const MAX_ANCESTORS = 100;

/** What git says of a commit's place in its history. Trends and the gate order commits by it. */
export const Lineage = z.strictObject({
  committedAt: z.iso
    .datetime({ offset: true })
    .refine((time) => Date.parse(time) >= 0, "must be in 1970 or later"),
  /** The nearest come first. */
  ancestors: z.array(Commit).max(MAX_ANCESTORS).optional(),
});
export type Lineage = z.infer<typeof Lineage>;

/** The unguessable part of a published run's address. */
export const Slug = z.string().regex(/^[\w-]{22}$/, "must be a value that this service gave out");

/** A published run shows its figures to anyone with its link. The rest is by choice. */
export const NewPublication = z.strictObject({
  /** The build's name, unless given. */
  title: Title.optional(),
  /** Whether it enters the leaderboards and the project's badge. */
  listed: z.boolean().default(false),
  showSettings: z.boolean().default(false),
  showLog: z.boolean().default(false),
  showImage: z.boolean().default(false),
});
export type NewPublication = z.input<typeof NewPublication>;

export const Publication = NewPublication.extend({ title: z.string(), slug: Slug });
export type Publication = z.infer<typeof Publication>;

export const Code = z.enum(Object.keys(ERROR_STATUS) as ErrorCode[]);

/** An error reply, by RFC 9457. */
export const Problem = z.object({ title: z.string(), status: z.int(), code: Code, detail: z.string() });
export type Problem = z.infer<typeof Problem>;

/** Why a build or a run failed. `console` is what the guest printed. */
export const Failure = z.object({ code: Code, message: z.string(), console: z.string().optional() });
export type Failure = z.infer<typeof Failure>;

/** A run is `waiting` until its build ends. A job is `cancelling` until its worker has stopped it. */
export const State = z.enum([
  "waiting",
  "queued",
  "running",
  "cancelling",
  "succeeded",
  "failed",
  "cancelled",
]);
export type State = z.infer<typeof State>;

export function hasEnded(state: State): boolean {
  return state === "succeeded" || state === "failed" || state === "cancelled";
}

export { BuildOverrides, RunOverrides };

export const Upload = z.object({ id: Id, name: z.string(), size: z.int(), sha256: Sha256, createdAt: Time });
export type Upload = z.infer<typeof Upload>;

export const CatalogEntry = z.object({ name: z.string(), description: z.string() });
export type CatalogEntry = z.infer<typeof CatalogEntry>;

export const BuildInput = z.union(
  [
    z.strictObject({ upload: Id }),
    z.strictObject({ catalog: Name }),
    z.strictObject({
      reference: Name.regex(IMAGE_REFERENCE, "must be an image reference, such as nginx:1.27"),
    }),
  ],
  'must be {"upload": ID}, {"catalog": NAME} or {"reference": IMAGE}',
);
export type BuildInput = z.infer<typeof BuildInput>;

/** An upload, and the path that it gets in the guest. */
export const ExtraFile = z.strictObject({
  upload: Id,
  path: z
    .string()
    .max(4095)
    .regex(/^\/[^\0]*[^\0/]$/, "must be the absolute path of a file"),
});
export type ExtraFile = z.infer<typeof ExtraFile>;

export const NewBuild = z.strictObject({
  input: BuildInput,
  /** What lists call it. The upload's or the catalog entry's name, unless given. */
  name: Name.regex(/\S/, "must not be blank").optional(),
  files: z.array(ExtraFile).max(MAX_EXTRA_FILES).optional(),
  settings: BuildOverrides.superRefine(withinTextLimits).optional(),
  /** Variables for each boot of the image. They are stored sealed, and are in no image, reply or log. */
  secretEnv: Environment.superRefine((env, context) => withinTextLimits({ env }, context)).optional(),
  revision: Revision.optional(),
  /** Of `revision.commit`. Without it, a commit counts as made when it was first submitted. */
  lineage: Lineage.optional(),
  /** An earlier build of the same input. This one takes over its secret variables, its revision and its age. */
  repeats: Id.optional(),
});
export type NewBuild = z.infer<typeof NewBuild>;

export const NewRunSettings = RunOverrides.superRefine(withinTextLimits).superRefine(withoutConflicts);

export const NewRun = z.strictObject({
  /** The id of a build, or a new build to make first. */
  build: z.union([Id, NewBuild], 'must be the id of a build, or a new build such as {"input": {...}}'),
  settings: NewRunSettings.optional(),
  /** A build to compare with, in place of Linux. It is built again, so that both have the same kernel. */
  base: Id.optional(),
});
export type NewRun = z.infer<typeof NewRun>;

/** What builds and runs share. */
const Job = z.object({
  id: Id,
  state: State,
  /** How many times a worker has started it. */
  attempt: z.int(),
  error: Failure.nullable(),
  /** The address of the account that asked for it. Null for a job from 0.1.0. */
  startedBy: z.string().nullable().default(null),
  createdAt: Time,
  startedAt: Time.nullable(),
  finishedAt: Time.nullable(),
});

export const Build = Job.extend({
  project: z.string(),
  name: z.string(),
  input: BuildInput,
  files: z.array(ExtraFile),
  /** As asked for. */
  settings: BuildOverrides,
  /** The secret variables' names, each with a keyed hash that tells only whether two values are the same. */
  secretFingerprints: z.record(z.string(), z.string()).optional(),
  revision: Revision.default({}),
  /** Its place in history, as text that sorts the older build first: by commit, and then by first submission. */
  order: z.string().optional(),
  image: z.object({ size: z.int(), sha256: Sha256 }).nullable(),
  /** The image's kernel and contents, once it is built. */
  details: ImageDetails.optional(),
});
export type Build = z.infer<typeof Build>;

/** What a downloaded image is called: safe in a header, in a shell and on a disk, whatever the build's name. */
export function imageFileName(build: Pick<Build, "name">): string {
  const stem = build.name.replace(/[^\w.-]+/g, "_").replace(/^[._-]+/, "");
  return `${stem.slice(0, 100) || "image"}.img`;
}

/** A result without the evidence behind each sample. */
export const ResultSummary = Result.omit({ raw: true });
export type ResultSummary = z.infer<typeof ResultSummary>;

/** By setting: all that changes a program's work and is not the default. */
export const Conditions = z.record(z.string(), z.unknown());
export type Conditions = z.infer<typeof Conditions>;

export const Run = Job.extend({
  build: Build,
  /** As asked for. */
  settings: RunOverrides,
  /** From its own settings, its input's and its build's. */
  conditions: Conditions.optional(),
  progress: Progress.nullable(),
  result: ResultSummary.nullable(),
  /** The samples that a failed run had taken. They have no verdict, and join no trend or board. */
  partialResult: ResultSummary.optional(),
  /** The build that it is compared with, in place of Linux. */
  base: Build.nullable().default(null),
  publication: Publication.nullable().default(null),
  /** Its own choice, or else its input's, or else the default. */
  hypervisor: HypervisorName.default(DEFAULT_HYPERVISOR),
  /** The matrix that it is a row of. */
  matrix: Id.nullable().default(null),
  /** The names of the project's secrets that its requests had as headers. */
  secretHeaders: z.array(z.string()).default([]),
});
export type Run = z.infer<typeof Run>;

/** One build on several hypervisors. */
export const Matrix = z.object({
  id: Id,
  build: Build,
  /** Those that a runner offered when it was started. Each got a run. */
  hypervisors: z.array(HypervisorName),
  /** Those of its runs that have not been deleted. */
  runs: z.array(Run),
});
export type Matrix = z.infer<typeof Matrix>;

/** What a new run may ask of this service. */
export const RunLimits = z.object({
  uploadMib: z.number(),
  memoryMib: z.number(),
  /** Those that its runners offer. Empty until one has joined, and until then none is refused. */
  hypervisors: z.array(HypervisorName),
});
export type RunLimits = z.infer<typeof RunLimits>;

/** One line of a log. Its text is a user's, and must stay text. */
export const LogLine = z.object({
  id: z.int(),
  source: z.enum(["build", "run"]),
  at: Time,
  text: z.string(),
});
export type LogLine = z.infer<typeof LogLine>;

/** Lists are newest first. `next` is the `cursor` of the following page, or null on the last. */
export function pageOf<Item extends z.ZodType>(item: Item) {
  return z.object({ items: z.array(item), next: z.string().nullable() });
}
export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export const Cursor = z.string().regex(/^\d{1,15}$/, "must be a value that this service gave out");

export const BuildQuery = InProject.extend({
  limit: z.coerce.number().int().min(1).max(100).default(20),
  cursor: Cursor.optional(),
  state: State.optional(),
  name: Name.optional(),
  /** Any part of the name, in either case. */
  search: Name.optional(),
  branch: Name.optional(),
  /** The whole hash, or its beginning. */
  commit: Commit.optional(),
});
export type BuildQuery = z.infer<typeof BuildQuery>;

export const RunQuery = BuildQuery.extend({
  /** The build that was measured, or the base that it was compared with. */
  build: Id.optional(),
  suite: SuiteName.optional(),
  hypervisor: HypervisorName.optional(),
});
export type RunQuery = z.infer<typeof RunQuery>;

/** An event stream's item: a new log line, or the whole build or run after a change. */
export type JobEvent<Job> = { event: "log"; data: LogLine } | { event: "state"; data: Job };
