import { usePathname, useRouter } from "next/navigation";
import type { ReactNode } from "react";
import { useSession } from "./session.tsx";

/** Pages about something that only one project has. */
const OF_ONE_JOB = /^\/(runs|builds|matrix)\//;

export function ProjectMenu(): ReactNode {
  const { projects, project, choose } = useSession();
  const [path, router] = [usePathname(), useRouter()];
  function turnTo(name: string): void {
    choose(name);
    if (OF_ONE_JOB.test(path)) router.push("/runs");
    // The choices in the address were made in the other project. Only the boards are the same for all.
    else if (location.search && path !== "/boards") router.push(path);
  }

  if (!project) return null;
  return (
    <select aria-label="Project" value={project.name} onChange={(event) => turnTo(event.target.value)}>
      {projects.map(({ name }) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}
