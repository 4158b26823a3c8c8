/** The leaderboards and the badge: what listed runs show to everyone. */
import { makeBadge } from "badge-maker";
import { z } from "zod";
import { Name, ProjectName, type ResultSummary } from "../../core/api.ts";
import { ApplicationBoard, BoardKey, Boards, KernelBoard, Machine } from "../../core/publishing.ts";
import { formatSpeedup, targetLabel } from "../../core/summary.ts";
import type { App, Context } from "../context.ts";
import { rawReply } from "../http/bodies.ts";
import { operationsOf } from "../http/operations.ts";
import { applicationBoard, kernelBoard, listBoards, newestListed } from "../store/boards.ts";

const operation = operationsOf("published");

const COLOURS = { better: "green", worse: "red", equivalent: "blue", inconclusive: "yellow" };

/** A private project's badge is the same as that of one that does not exist. */
function badgeOf(result: ResultSummary | undefined): string {
  const comparison = result?.metrics[0]?.comparisons[0];
  if (!result || !comparison)
    return makeBadge({ label: "unikiln", message: "nothing published", color: "lightgrey" });
  const { baseline, verdict } = comparison;
  const notes = [
    verdict === "inconclusive" && verdict,
    result.environment.accelerator === "tcg" && "emulated",
  ];
  return makeBadge({
    label: `${targetLabel(result.targets[0] ?? "").toLowerCase()}, ${result.suite}`,
    message: [`${formatSpeedup(comparison)} ${targetLabel(baseline)}`, ...notes.filter(Boolean)].join(", "),
    color: COLOURS[verdict],
  });
}

export function boardRoutes(app: App, { db, catalog }: Context): void {
  app.get(
    "/boards",
    operation("anyone", "listBoards", "List the leaderboards that have entries", {
      response: { 200: Boards },
    }),
    () => listBoards(db),
  );

  app.get(
    "/boards/applications",
    operation("anyone", "getApplicationBoard", "Rank applications by their speed-up over Linux", {
      querystring: BoardKey,
      response: { 200: ApplicationBoard },
    }),
    ({ query }) => applicationBoard(db, query),
  );

  app.get(
    "/boards/kernels",
    operation("anyone", "getKernelBoard", "Rank kernels on the standard workloads", {
      querystring: Machine,
      response: { 200: KernelBoard },
    }),
    ({ query }) => kernelBoard(db, catalog, query),
  );

  app.get(
    "/projects/:project/badge.svg",
    operation("anyone", "getBadge", "Draw the listed result of the project's newest commit", {
      params: z.object({ project: ProjectName }),
      querystring: z.object({ title: Name.optional() }),
      response: { 200: rawReply("image/svg+xml", "A badge for a README") },
    }),
    async ({ params, query }, reply) =>
      reply
        .type("image/svg+xml; charset=utf-8")
        .header("content-security-policy", "default-src 'none'")
        .send(badgeOf(await newestListed(db, params.project, query.title))),
  );
}
