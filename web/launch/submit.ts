import { buildLoad } from "../../client/load-build.ts";
import type { ExtraFile, Run } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { client } from "../lib/client.ts";
import type { Plan } from "./read-draft.ts";

export interface Transfer {
  sentBytes: number;
  totalBytes: number;
}

/** A browser reports a file that has changed since it was chosen as a network failure, so that is tried first. */
async function checkReadable(file: File): Promise<void> {
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch (cause) {
    const message = `${file.name} has changed or moved since it was chosen, or cannot be read. Choose it again.`;
    throw new UnikilnError("invalid_request", message, { cause });
  }
}

/** The ids that one project has given to files on earlier tries, so that none is sent twice. */
export class Sent {
  readonly uploads = new WeakMap<File, string>();
  readonly loadBuilds = new WeakMap<File, string>();
}

/** Uploads what the service lacks, then queues the build and its run in one request. */
export async function submit(
  { source: chosen, files, build, run, base, foreign, loadFile }: Plan,
  { uploads, loadBuilds }: Sent,
  signal: AbortSignal,
  onTransfer: (transfer: Transfer) => void,
): Promise<Run> {
  // Another Dockerfile reads other files of a folder.
  const repacked = "file" in chosen && build.dockerfile ? await chosen.repack?.(build.dockerfile) : undefined;
  const source = repacked ? { name: chosen.name, file: repacked } : chosen;
  const contents = [
    loadFile,
    "file" in source && source.file,
    ...files.map((file) => file.content),
    ...Object.values(foreign ?? {}),
  ];
  const local = contents.filter((content) => content instanceof File);
  await Promise.all(local.map(checkReadable));

  const totalBytes = local.filter((file) => !uploads.has(file)).reduce((sum, file) => sum + file.size, 0);
  let doneBytes = 0;
  const send = async (file: File): Promise<string> => {
    const known = uploads.get(file);
    if (known) return known;
    const onProgress = (sent: number): void => onTransfer({ sentBytes: doneBytes + sent, totalBytes });
    onProgress(0);
    const { id } = await client.upload(file, { name: file.name, signal, onProgress });
    doneBytes += file.size;
    uploads.set(file, id);
    return id;
  };

  const input = "file" in source ? { upload: await send(source.file) } : source.input;
  const extras: ExtraFile[] = [];
  for (const { content, path } of files) {
    extras.push({ upload: typeof content === "string" ? content : await send(content), path });
  }
  const idOf = async (part?: File | string): Promise<string | undefined> =>
    part instanceof File ? send(part) : part;
  const sent = foreign && {
    ...foreign,
    kernel: await idOf(foreign.kernel),
    initrd: await idOf(foreign.initrd),
    disk: await idOf(foreign.disk),
  };
  if (loadFile && !loadBuilds.has(loadFile))
    loadBuilds.set(
      loadFile,
      await buildLoad(client, { input: { upload: await send(loadFile) } }, { signal }),
    );
  const loadBuild = loadFile ? loadBuilds.get(loadFile) : run.loadBuild;
  signal.throwIfAborted();
  return client.createRun({
    build: {
      input,
      name: source.name,
      files: extras,
      settings: build,
      repeats: "input" in source ? source.repeats : undefined,
    },
    base,
    settings: { ...run, foreign: sent, loadBuild },
  });
}
