// Builds and boots image archives of 25,000 and 100,000 files, and prints what each build took.

import { createWriteStream, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { scan } from "../client/files/scan.ts";
import { newFile, newFolder, place } from "../client/files/tree.ts";
import { writeTar } from "../client/files/write-tar.ts";
import { cliPath } from "../host/paths.ts";
import { runImage } from "../runner/index.ts";
import { configOf, isolateCache } from "./test/containers.ts";
import { hello, scratch } from "./test/fixtures.ts";

isolateCache();

const REPORT_PEAK =
  'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';

async function saveImage(folder, files) {
  const [root, archive] = [newFolder(), newFolder()];
  const content = Buffer.alloc(10_000, "x");
  for (let index = 0; index < files; index++)
    place(root, `/data/${index % 300}/file-${index}`, newFile(content));
  place(root, "/hello", newFile(readFileSync(hello), 0o755));
  await writeTar(root, createWriteStream(join(folder, "layer")));
  place(archive, "/layer.tar", scan(join(folder, "layer"), undefined));
  place(archive, "/c.json", newFile(configOf([readFileSync(join(folder, "layer"))], { Cmd: ["/hello"] })));
  place(archive, "/manifest.json", newFile(Buffer.from('[{"Config": "c.json", "Layers": ["layer.tar"]}]')));
  await writeTar(archive, createWriteStream(join(folder, "saved")));
}

test.each([25_000, 100_000])(
  "%i files of 10 kB build in under 500 MB, and boot",
  { timeout: 900_000 },
  async (files) => {
    const cwd = scratch();
    await saveImage(cwd, files);
    const { stderr, durationMs } = await execa(
      process.execPath,
      ["--import", REPORT_PEAK, cliPath, "build", "saved", "-o", "image"],
      { cwd },
    );
    const peakMb = (Number(stderr.split("\n").at(-1)) * 1024) / 1e6;
    console.log(`| ${files} files | ${(durationMs / 1000).toFixed(1)} s | ${peakMb.toFixed(0)} MB |`);
    expect(peakMb).toBeLessThan(500);
    expect(await runImage({ image: join(cwd, "image"), timeoutSeconds: 120 })).toMatchObject({
      status: 0,
      console: expect.stringContaining("Hello"),
    });
  },
);
