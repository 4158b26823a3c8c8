import Link from "next/link";
import { Fragment, type ReactNode } from "react";
import type { Build } from "../../core/api.ts";
import { shortCommit } from "../lib/figures.tsx";
import { Time } from "../ui/time.tsx";

interface Props {
  build: Build;
  /** The build itself, or a run of it. */
  job: Pick<Build, "startedBy" | "createdAt">;
  /** Further facts, which come last. */
  more?: ReactNode[];
}

/** Where a job came from, in one line. Its commit and its branch lead to their other runs. */
export function Origin({ build: { project, revision }, job, more = [] }: Props): ReactNode {
  const { commit, branch, pullRequest } = revision;
  const runsWith = (filter: Record<string, string>): string =>
    `/runs?${new URLSearchParams({ project, ...filter })}`;
  const facts = [
    commit && (
      <>
        Commit{" "}
        <Link href={runsWith({ commit })} title={commit} prefetch={false}>
          {shortCommit(commit)}
        </Link>
      </>
    ),
    branch && (
      <>
        Branch{" "}
        <Link href={runsWith({ branch })} prefetch={false}>
          {branch}
        </Link>
      </>
    ),
    pullRequest && `Pull request ${pullRequest}`,
    <Fragment key="start">
      Started {job.startedBy && `by ${job.startedBy}, `}
      <Time at={job.createdAt} />
    </Fragment>,
    ...more,
  ];
  return (
    <p className="muted small">
      {facts.filter(Boolean).map((fact, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: the facts are never reordered.
        <Fragment key={index}>
          {index > 0 && " · "}
          {fact}
        </Fragment>
      ))}
    </p>
  );
}
