/** What can be done with a run that has ended, besides reading it: export, compare, publish and delete. */
import Link from "next/link";
import { useRouter } from "next/navigation";
import { type ReactNode, useState } from "react";
import { useSWRConfig } from "swr";
import { type Publication, type Run, Title } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { useMayWrite } from "../account/session.tsx";
import { client } from "../lib/client.ts";
import { Check, Form, Input, RequestButton } from "../ui/form.tsx";
import { Alert } from "../ui/states.tsx";
import { Command } from "../ui/terminal.tsx";

const CHOICES = {
  listed: "Enter it on the leaderboards and the project's badge",
  showSettings: "Show its arguments and environment variables",
  showLog: "Show its log, which may quote its files, its requests and what the program printed",
  showImage: "Offer its image, which holds the program, its files, its arguments and its variables",
} as const;

function Publish({ run }: { run: Run }): ReactNode {
  const [publication, setPublication] = useState<Publication | null>(run.publication);
  const [conflict, setConflict] = useState<string>();
  async function publish(field: (name: string) => string): Promise<void> {
    const choices = Object.fromEntries(Object.keys(CHOICES).map((name) => [name, field(name) !== ""]));
    setConflict(undefined);
    try {
      setPublication(
        await client.publishRun(run.id, { title: field("title"), ...choices, replaces: publication }),
      );
    } catch (error) {
      if (!(error instanceof UnikilnError) || error.code !== "conflict") throw error;
      const current = (await client.getRun(run.id)).publication;
      if (JSON.stringify(current) === JSON.stringify(publication)) throw error;
      // The form starts afresh from what a colleague left, so it cannot show the error itself.
      setPublication(current);
      setConflict(error.message);
    }
  }
  return (
    <>
      <div className="row apart">
        <p role="status">
          {publication
            ? `This run is published${publication.listed ? ", and is on the leaderboards" : " to those who have its link"}.`
            : "Only the project's members see this run. Publishing shows its figures, its commits and the project's name."}
        </p>
        {publication && (
          <RequestButton request={() => client.unpublishRun(run.id).then(() => setPublication(null))}>
            Unpublish
          </RequestButton>
        )}
      </div>
      {publication && (
        <Command label="Its public link" text={`${location.origin}/shared/${publication.slug}`} />
      )}
      <Form
        key={JSON.stringify(publication)}
        action={publication ? "Update" : "Publish"}
        layout="column"
        schemas={{ title: Title }}
        onSubmit={publish}
      >
        <Input
          label="Public title"
          name="title"
          maxLength={255}
          defaultValue={publication?.title ?? run.build.name}
        />
        <div>
          {Object.entries(CHOICES).map(([name, label]) => (
            <Check
              key={name}
              label={label}
              name={name}
              defaultChecked={publication?.[name as keyof typeof CHOICES]}
            />
          ))}
        </div>
      </Form>
      {conflict && <Alert>{conflict}</Alert>}
    </>
  );
}

export function Sharing({ run }: { run: Run }): ReactNode {
  const router = useRouter();
  const mayChange = useMayWrite(run.build.project);
  const { mutate } = useSWRConfig();
  async function remove(): Promise<void> {
    await client.deleteRun(run.id);
    // Any list that has been fetched may hold it, and Back would show that first.
    await mutate(() => true, undefined, { revalidate: false });
    router.replace("/runs");
  }
  return (
    <>
      {run.result && mayChange && (
        <section className="card stack">
          <h2>Share</h2>
          <Publish run={run} />
        </section>
      )}
      <div className="row">
        {run.result && (
          <>
            <a className="button compact" href={client.samplesUrl(run.id)} download>
              Download CSV
            </a>
            <Link className="button compact" href={`/compare?a=${run.id}`} prefetch={false}>
              Compare with another run
            </Link>
          </>
        )}
        {mayChange && (
          <RequestButton
            confirm="Delete this run, with the image and the uploads that no other run uses? This cannot be undone."
            navigates
            request={remove}
          >
            Delete run
          </RequestButton>
        )}
      </div>
    </>
  );
}
