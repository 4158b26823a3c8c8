"use client";

import Link from "next/link";
import { Fragment, type ReactNode } from "react";
import type { Project } from "../../core/accounts.ts";
import { ProjectName } from "../../core/api.ts";
import { useSession } from "../account/session.tsx";
import { client } from "../lib/client.ts";
import { Form, Input, RequestButton } from "../ui/form.tsx";
import { Empty } from "../ui/states.tsx";
import { Command } from "../ui/terminal.tsx";
import { Members } from "./members.tsx";
import { Secrets } from "./secrets.tsx";

function Elsewhere({ project: { name } }: { project: Project }): ReactNode {
  const badge = client.projects.badgeUrl(name);
  return (
    <section className="card stack">
      <h2>In CI and in a README</h2>
      <Command
        label="Fail the job if a change is slower than main"
        text={`unikiln submit ./app --server ${location.origin} --project ${name} --against main --fail-on-regression`}
      />
      <p className="muted small">
        It needs <Link href="/account">a token</Link> in <code>$UNIKILN_TOKEN</code>.
      </p>
      <Command
        label="A badge of the newest run that is on the leaderboards"
        text={`[![Unikiln](${location.origin}${badge})](${location.origin}/boards)`}
      />
      <div>
        {/* biome-ignore lint/performance/noImgElement: the API draws it, and it has no fixed width. */}
        <img src={badge} alt="The badge as it looks now" height={20} />
      </div>
    </section>
  );
}

export function ProjectPage(): ReactNode {
  const { project, choose, refresh } = useSession();
  async function create(field: (name: string) => string): Promise<void> {
    const { name } = await client.projects.create(field("name"));
    await refresh();
    choose(name);
  }
  return (
    <div className="stack">
      <div className="row apart">
        <h1>{project ? `Project ${project.name}` : "Projects"}</h1>
        {project?.role === "owner" && (
          <RequestButton
            confirm={`Delete "${project.name}" with all its runs, images and uploads? This cannot be undone.`}
            request={() => client.projects.delete(project.name).then(() => refresh())}
          >
            Delete project
          </RequestButton>
        )}
      </div>
      {project ? (
        <Fragment key={project.name}>
          <Members project={project} />
          <Secrets project={project} />
          <Elsewhere project={project} />
        </Fragment>
      ) : (
        <Empty>You have no project. Create one, or ask an owner to add you to theirs.</Empty>
      )}
      <section className="card stack">
        <h2>A new project</h2>
        <Form action="Create project" schemas={{ name: ProjectName }} onSubmit={create}>
          <Input label="Project name" name="name" maxLength={64} />
        </Form>
      </section>
    </div>
  );
}
