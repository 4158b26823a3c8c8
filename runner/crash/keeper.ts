/** Keeps a whole core dump for `run --core`, and beside it the image's files, without which gdb can name nothing. */
import { existsSync } from "node:fs";
import { type FileHandle, mkdtemp, open, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { join as shellWords } from "shlex";
import { fileError } from "../../client/files/file-error.ts";
import { decodeElfHeader, ELF_HEADER_BYTES } from "../../core/elf.ts";
import { invalidConfig, UnikilnError } from "../../core/errors.ts";
import { FIRST_EXTRA_FD, runChecked } from "../../host/child.ts";
import { readerOf } from "../../host/read-at.ts";
import { descriptorPath, shareCopy } from "../../host/sandbox.ts";
import { givenFile, runOnUnpacked, UNPACKED_ROOT } from "../../host/unpacked.ts";
import type { Image } from "../image.ts";
import type { CoreKeeper } from "./dumps.ts";
import type { Crash } from "./unwind.ts";

const ET_CORE = 4;
/** In a folder of files that Unikiln wrote, and so may replace. */
const MARK = ".unikiln-core-files";

// gdb would follow an absolute link out of its sysroot, so each is made relative.
const PACK = `
cd ${UNPACKED_ROOT}
find . -type l -lname '/*' -exec sh -c 'for link; do ln -sfnr ".$(readlink "$link")" "$link"; done' sh {} +
rm -rf ${MARK}; : >${MARK}
tar -c --mode=u+rwX,ug-s -f ${givenFile(0)} .`;

export class CoreFile implements CoreKeeper {
  readonly #path: string;
  readonly #files: string;
  /** Private, so that a dump can be readable through its descriptor and yet by nobody else. */
  readonly #folder: string;
  readonly #onNote: (sentence: string) => void;
  readonly #partials = new Map<FileHandle, string>();
  #opened = 0;

  private constructor(path: string, folder: string, onNote: (sentence: string) => void) {
    this.#path = path;
    this.#files = `${path}.files`;
    this.#folder = folder;
    this.#onNote = onNote;
  }

  /** Throws at once if the dump could not be kept there. */
  static async at(path: string, onNote: (sentence: string) => void): Promise<CoreFile> {
    const existing = await stat(path).catch(() => undefined);
    if (path === "" || path.endsWith("/") || (existing && !existing.isFile()))
      throw invalidConfig(`--core needs the name of a file, such as app.core, and "${path}" is none.`);
    if (existing && existing.size > 0 && !(await isCore(path)))
      throw invalidConfig(`--core would overwrite ${path}, which is no core dump. Choose another name.`);
    if (existsSync(`${path}.files`) && !existsSync(join(`${path}.files`, MARK)))
      throw invalidConfig(`--core would replace ${path}.files, which it did not make. Choose another name.`);
    const folder = await mkdtemp(join(dirname(path), ".unikiln-core-")).catch((error: unknown) => {
      throw fileError(error, "write", path);
    });
    return new CoreFile(path, folder, onNote);
  }

  async open(): Promise<FileHandle> {
    const partial = join(this.#folder, `${this.#opened++}`);
    const file = await open(partial, "wx+");
    await file.chmod(0o644);
    this.#partials.set(file, partial);
    return file;
  }

  async keep(file: FileHandle, { program }: Crash, image: Image): Promise<string> {
    // It holds the program's secrets.
    await file.chmod(0o600);
    await rename(this.#partials.get(file) ?? "", this.#path);
    await this.#unpack(image);
    const sysroot = ["-iex", `set sysroot ${this.#files}`];
    const command = shellWords([
      "gdb",
      ...sysroot,
      join(this.#files, program ?? image.manifest.program),
      this.#path,
    ]);
    return `Its core dump is in ${this.#path}. Open it with: ${command}`;
  }

  fail(error: unknown): void {
    const cause = fileError(error, "write", this.#path) as Error;
    this.#onNote(`The core dump could not be kept. ${cause.message}`);
  }

  close(): Promise<void> {
    return rm(this.#folder, { recursive: true, force: true });
  }

  async #unpack(image: Image): Promise<void> {
    const archive = await shareCopy("");
    try {
      const { exitCode, stderr } = await runOnUnpacked(image, ["/bin/sh", "-ec", PACK], [archive], {});
      if (exitCode !== 0)
        throw new UnikilnError("internal", `The image cannot be unpacked: ${stderr.trim()}`);
      const folder = await mkdtemp(join(this.#folder, "files-"));
      const flags = ["--no-same-owner", "--no-same-permissions", "--no-overwrite-dir"];
      await runChecked(["tar", "-x", ...flags, "-C", folder, "-f", descriptorPath(FIRST_EXTRA_FD)], {
        extra: [archive.fd],
      });
      await rm(this.#files, { recursive: true, force: true });
      await rename(folder, this.#files);
    } finally {
      await archive.close();
    }
  }
}

async function isCore(path: string): Promise<boolean> {
  const file = await open(path).catch((error: unknown) => {
    throw fileError(error, "read", path);
  });
  const header = await readerOf(file)(0, ELF_HEADER_BYTES).finally(() => file.close());
  return decodeElfHeader(header)?.type === ET_CORE;
}
