/** A build beyond the runner's own QEMU: on every hypervisor, and as a disk for others. */
import { Readable } from "node:stream";
import { createGzip } from "node:zlib";
import { z } from "zod";
import { API_PREFIX, Id, imageFileName, Matrix, NewRunSettings, pageOf, Run } from "../../core/api.ts";
import { BootParameter } from "../../formats/disk/grub.ts";
import { EXPORT_FORMATS, ExportFormat, exportDisk } from "../../formats/disk/index.ts";
import type { App, Context } from "../context.ts";
import { fileReply } from "../http/bodies.ts";
import { operationsOf } from "../http/operations.ts";
import { lockQueue, requireWithinQueue } from "../limits.ts";
import { getBuild, requireImage } from "../store/builds.ts";
import { createMatrix, getMatrix } from "../store/matrices.ts";

const operation = operationsOf("builds");
const params = z.object({ id: Id });

const DiskQuery = z.object({
  format: ExportFormat.default("raw"),
  /** A word for the kernel's command line. It may be repeated. */
  parameter: z.union([BootParameter, z.array(BootParameter).max(50)]).optional(),
});

export function hypervisorRoutes(app: App, context: Context): void {
  const { db, blobs, dispatcher, limits, readBootLoader } = context;

  app.post(
    "/builds/:id/matrix",
    operation("write", "createMatrix", "Queue a run of the build on each hypervisor that a runner offers", {
      params,
      body: z.strictObject({ settings: NewRunSettings.optional() }),
      response: { 201: pageOf(Run) },
    }),
    async ({ project, caller, params, body }, reply) => {
      const { id, runs } = await db.transaction().execute(async (tx) => {
        await lockQueue(tx, project);
        const made = await createMatrix(tx, { project, caller }, context, { build: params.id, ...body });
        await requireWithinQueue(tx, project, limits);
        return getMatrix(tx, project, made);
      });
      dispatcher.wake();
      return reply
        .code(201)
        .header("location", `${API_PREFIX}/matrices/${id}`)
        .send({ items: runs, next: null });
    },
  );

  app.get(
    "/matrices/:id",
    operation("read", "getMatrix", "Read a matrix, with its runs", { params, response: { 200: Matrix } }),
    ({ project, params }) => getMatrix(db, project, params.id),
  );

  app.get(
    "/builds/:id/disk",
    operation("read", "getDisk", "Download the image as a disk that boots under BIOS and UEFI", {
      params,
      querystring: DiskQuery,
      response: { 200: fileReply("The disk") },
    }),
    async ({ project, params: { id }, query: { format, parameter = [] } }, reply) => {
      const build = await getBuild(db, project, id);
      const stored = requireImage(build);
      const [image, { sha256 }] = [blobs.readerOf(stored), stored];
      const loader = await readBootLoader();
      const disk = await exportDisk({ image, sha256, loader, format, parameters: [parameter].flat() });
      const { extension, isZipped } = EXPORT_FORMATS[format];
      const name = imageFileName(build).replace(/img$/, extension);
      const bytes = Readable.from(disk.chunks(), { objectMode: false });
      reply.type("application/octet-stream").header("content-disposition", `attachment; filename="${name}"`);
      if (isZipped) return reply.send(bytes.compose(createGzip()));
      return reply.header("content-length", disk.bytes).send(bytes);
    },
  );
}
