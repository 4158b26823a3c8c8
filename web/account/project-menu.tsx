import { usePathname, useRouter } from "next/navigation";
import { type ReactNode, useEffect, useState } from "react";
import { useSession } from "./session.tsx";

/** Pages about one run or build, which would turn the tab straight back, and so are left first. */
const OF_ONE_JOB = /^\/(runs\/|builds\/|compare)/;

export function ProjectMenu(): ReactNode {
  const { projects, project, choose } = useSession();
  const [path, router] = [usePathname(), useRouter()];
  const [wanted, setWanted] = useState<string>();
  useEffect(() => {
    if (wanted === undefined) return;
    if (OF_ONE_JOB.test(path)) return router.push("/runs");
    choose(wanted);
    setWanted(undefined);
  }, [wanted, path, router, choose]);

  if (!project) return null;
  return (
    <select
      aria-label="Project"
      value={wanted ?? project.name}
      onChange={(event) => setWanted(event.target.value)}
    >
      {projects.map(({ name }) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}
