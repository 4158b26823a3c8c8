/** Turns a command line's input, files and unikiln.yaml into uploads and a request. */
import { openAsBlob, readdirSync, readFileSync, statSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join, posix, resolve } from "node:path";
import type { BuildOverrides, NewBuild, RunOverrides } from "../../core/api.ts";
import type { Foreign } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { describeWithheld, isPrivateName } from "../../core/needed-files.ts";
import { formatBytes } from "../../core/summary.ts";
import { decodeText } from "../../core/text.ts";
import { readConfig } from "../config/config-file.ts";
import type { ExtraFile, Input } from "../config/input.ts";
import { reading } from "../files/file-error.ts";
import { packFolder } from "../files/pack-folder.ts";
import type { Client } from "../index.ts";
import { note } from "../terminal.ts";
import { patiently } from "./patience.ts";

const MAX_FILES = 1000;
const DOCKERFILE_NAME = /(^|\.)(docker|container)file($|[.-])/i;
const USES_CONTEXT = /^[ \t]*(COPY|ADD)\s|--mount/im;

export class Uploader {
  /** Of everything sent, in order. */
  readonly hashes: string[] = [];

  constructor(
    private readonly client: Client,
    private readonly signal: AbortSignal,
  ) {}

  async send(path: string, name = basename(path)): Promise<string> {
    const { client, signal } = this;
    if (!reading(path, () => statSync(path)).isFile()) {
      throw new UnikilnError(
        "unsupported_input",
        `${path} is not a file. Name a file, or a folder of files.`,
      );
    }
    const file = await openAsBlob(path);
    note(`Uploading ${name} (${formatBytes(file.size)}).`);
    const { id, sha256 } = await patiently(() => client.upload(file, { name, signal }), signal);
    this.hashes.push(sha256);
    return id;
  }

  async sendForeign(foreign: Foreign): Promise<Foreign> {
    const sent = { ...foreign };
    for (const part of ["kernel", "initrd", "disk"] as const)
      if (foreign[part]) sent[part] = await this.send(foreign[part]);
    return sent;
  }
}

function mentionWithheld(paths: string[]): void {
  const words = describeWithheld(paths);
  if (words) note(words);
}

/** The API takes files one by one, so a folder is spelt out. A private file goes only if it is named itself. */
function filesUnder({ host, guest }: ExtraFile): ExtraFile[] {
  if (!reading(host, () => statSync(host)).isDirectory()) {
    return [{ host, guest: guest.endsWith("/") ? posix.join(guest, basename(host)) : guest }];
  }
  const names = reading(host, () => readdirSync(host)).sort();
  mentionWithheld(names.filter(isPrivateName).map((name) => join(host, name)));
  return names
    .filter((name) => !isPrivateName(name))
    .flatMap((name) => filesUnder({ host: join(host, name), guest: posix.join(guest, name) }));
}

const given = <Settings extends object>(settings: Settings): Settings =>
  Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)) as Settings;

export interface Submission {
  build: NewBuild & { name: string };
  /** What the unikiln.yaml says about benchmarking. */
  run: RunOverrides;
}

/** The folder to pack: the input itself, or the context of a Dockerfile that uses one. */
function folderOf(path: string): { folder: string; dockerfile?: string } | undefined {
  if (reading(path, () => statSync(path)).isDirectory()) return { folder: path };
  const usesContext =
    DOCKERFILE_NAME.test(basename(path)) && USES_CONTEXT.test(decodeText(readFileSync(path)));
  return usesContext ? { folder: dirname(path), dockerfile: basename(path) } : undefined;
}

async function sendInput(
  uploader: Uploader,
  input: Input,
  settings: BuildOverrides,
): Promise<Submission["build"]> {
  if ("catalog" in input) return { input, name: input.catalog, settings };
  if ("reference" in input) return { input, name: input.reference, settings };
  const whole = folderOf(input.path);
  if (!whole)
    return { input: { upload: await uploader.send(input.path) }, name: basename(input.path), settings };

  const { folder, dockerfile = settings.dockerfile } = whole;
  const name = basename(resolve(folder));
  const scratch = await mkdtemp(join(tmpdir(), "unikiln-submit-"));
  try {
    mentionWithheld(await packFolder(folder, join(scratch, "input"), dockerfile));
    const upload = await uploader.send(join(scratch, "input"), `${name}.tar`);
    return { input: { upload }, name, settings: { ...settings, dockerfile } };
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** What the command line says about the build. */
export interface InputRequest {
  input: Input;
  configPath?: string;
  files?: ExtraFile[];
  settings?: BuildOverrides;
}

export async function sendInputs(uploader: Uploader, request: InputRequest): Promise<Submission> {
  const config = request.configPath === undefined ? undefined : readConfig(request.configPath);
  const settings: BuildOverrides = { ...given(config?.settings ?? {}), ...given(request.settings ?? {}) };
  if (settings.env) settings.env = { ...config?.settings.env, ...settings.env };

  const extras = [...(config?.files ?? []), ...(request.files ?? [])].flatMap(filesUnder);
  if (extras.length > MAX_FILES) {
    throw new UnikilnError(
      "too_large",
      `That is ${extras.length} extra files, and a build takes ${MAX_FILES}. Submit one folder that holds them all.`,
    );
  }
  const build = await sendInput(uploader, request.input, settings);
  const files = [];
  for (const { host, guest } of extras) files.push({ upload: await uploader.send(host), path: guest });
  return { build: { ...build, files }, run: config?.run ?? {} };
}
