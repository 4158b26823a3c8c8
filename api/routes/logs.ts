/** A job's log, as text or as server-sent events. Both are read from PostgreSQL at the client's own pace. */
import { Readable } from "node:stream";
import type { FastifyReply } from "fastify";
import { z } from "zod";
import { type Build, Cursor, hasEnded, Id, type Run } from "../../core/api.ts";
import type { JobKind } from "../../core/jobs.ts";
import type { Project } from "../accounts/projects.ts";
import type { App, Context } from "../context.ts";
import { authorise } from "../http/access.ts";
import { rawReply } from "../http/bodies.ts";
import { operationsOf } from "../http/operations.ts";
import { readLog } from "../store/logs.ts";

const KEEP_ALIVE_MS = 15_000;

type Job = Build | Run;

const logIds = (job: Job): string[] => ("build" in job ? [job.build.id, job.id] : [job.id]);

const frame = (event: string, data: unknown): string => `event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;

async function* events(
  { db, changes }: Context,
  ids: string[],
  read: () => Promise<Job>,
  after: number,
  reply: FastifyReply,
): AsyncGenerator<string> {
  let wake = (): void => undefined;
  let timer: NodeJS.Timeout | undefined;
  const unfollow = changes.follow(ids, () => wake());
  reply.raw.once("close", () => wake());
  try {
    for (let sent = ""; !reply.raw.destroyed; clearTimeout(timer)) {
      // Armed before reading, so that no change falls between the read and the wait.
      const woken = new Promise<string | undefined>((resolve) => {
        wake = () => resolve(undefined);
        timer = setTimeout(resolve, KEEP_ALIVE_MS, ": still here\n\n");
      });
      // The state is read first: if the job had ended by then, the log that follows is whole.
      const job = await read();
      for await (const line of readLog(db, ids, after)) {
        after = line.id;
        yield `id: ${line.id}\n${frame("log", line)}`;
      }
      const state = frame("state", job);
      if (state !== sent) yield state;
      sent = state;
      if (hasEnded(job.state)) return yield frame("end", { state: job.state });
      const keepAlive = await woken;
      if (keepAlive) yield keepAlive;
    }
  } finally {
    clearTimeout(timer);
    unfollow();
  }
}

async function* plainText({ db }: Context, job: Job): AsyncGenerator<string> {
  for await (const line of readLog(db, logIds(job))) yield `${line.text}\n`;
}

export function sendLog(reply: FastifyReply, context: Context, job: Job): FastifyReply {
  return reply.type("text/plain; charset=utf-8").send(Readable.from(plainText(context, job)));
}

/** Adds `/log` and `/events` to builds or to runs. */
export function logRoutes(
  app: App,
  context: Context,
  kind: JobKind,
  get: (project: Project, id: string) => Promise<Job>,
): void {
  const operation = operationsOf(`${kind}s`);
  const params = z.object({ id: Id });
  const noun = kind === "build" ? "Build" : "Run";

  app.get(
    `/${kind}s/:id/log`,
    operation("read", `get${noun}Log`, `The ${kind}'s log so far`, {
      params,
      response: { 200: rawReply("text/plain", "One line for each entry") },
    }),
    async ({ project, params }, reply) => sendLog(reply, context, await get(project, params.id)),
  );

  app.get(
    `/${kind}s/:id/events`,
    {
      exposeHeadRoute: false,
      ...operation("read", `watch${noun}`, `Follow the ${kind} until it ends`, {
        description: "`Last-Event-ID`, or else `after`, skips the log lines up to that id.",
        params,
        querystring: z.strictObject({ after: Cursor.optional() }),
        headers: z.looseObject({ "last-event-id": Cursor.optional() }),
        response: { 200: rawReply("text/event-stream", "Events `log`, `state` and `end`") },
      }),
    },
    async (request, reply) => {
      // Access is asked for again at each change, so that a stream ends with its reader's rights.
      const read = (): Promise<Job> =>
        authorise(context, request).then(() => get(request.project, request.params.id));
      const after = Number(request.headers["last-event-id"] ?? request.query.after ?? 0);
      const stream = events(context, logIds(await read()), read, after, reply);
      return reply.type("text/event-stream").send(Readable.from(stream));
    },
  );
}
