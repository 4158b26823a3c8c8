import Link from "next/link";
import type { ReactNode } from "react";
import { type Build, imageFileName, type Run } from "../../core/api.ts";
import { formatBytes } from "../../core/summary.ts";
import { EXPORT_FORMATS, ExportFormat } from "../../formats/disk/index.ts";
import { client } from "../lib/client.ts";
import { Command } from "../ui/terminal.tsx";
import { type Boot, HOST_PORT, qemuCommand, unikilnCommand } from "./boot-commands.ts";
import styles from "./run.module.css";

export function DownloadImage({ build }: { build: Build }): ReactNode {
  return (
    <>
      <a className="button primary" href={client.imageUrl(build.id)} download>
        Download image
      </a>
      <details className={styles.menu}>
        <summary className="button">As a disk</summary>
        <div className="card stack tight">
          {ExportFormat.options.map((format) => (
            <a key={format} href={client.diskUrl(build.id, format)} download>
              {EXPORT_FORMATS[format].label}
            </a>
          ))}
        </div>
      </details>
    </>
  );
}

export function ImageCard({ run: { build, result, settings } }: { run: Run }): ReactNode {
  if (!build.image) return null;
  const boot: Boot = {
    file: imageFileName(build),
    port: result?.port ?? settings.port,
    memoryMib: result?.environment.memoryMib ?? settings.memoryMib,
  };
  return (
    <section className="card stack">
      <h2>The image</h2>
      <div>
        <p>
          <a href={client.imageUrl(build.id)} download>
            {boot.file}
          </a>{" "}
          ({formatBytes(build.image.size)}) holds the kernel, the program and its files.{" "}
          <Link href={`/builds/${build.id}`}>See what takes the space</Link>.
        </p>
        <p className={styles.hash}>
          SHA-256 <code>{build.image.sha256}</code>
        </p>
      </div>
      <Command label="Boot it with Unikiln (in a checkout, bin/unikiln)" text={unikilnCommand(boot)} />
      <Command label="Or with plain QEMU (Ctrl-A, then X, ends it)" text={qemuCommand(boot)} />
      {boot.port && (
        <p className="muted small">
          The program then answers at{" "}
          <code>
            http://127.0.0.1:{HOST_PORT}
            {settings.path ?? "/"}
          </code>
        </p>
      )}
    </section>
  );
}
