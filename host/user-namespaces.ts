/** What to do when this process is denied a user namespace. The answer depends on where it runs. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setupCommand } from "./paths.ts";

/** Ubuntu 24.04 turns this on. A container sees its host's setting. */
const APPARMOR_RESTRICTION = "proc/sys/kernel/apparmor_restrict_unprivileged_userns";
/** Left by Docker, and by Podman. */
const CONTAINER_MARKS = [".dockerenv", "run/.containerenv"];

function isRestrictedByAppArmor(root: string): boolean {
  try {
    return readFileSync(join(root, APPARMOR_RESTRICTION), "utf8").trim() === "1";
  } catch (error) {
    // Some kernels that have the restriction let only root read it.
    return (error as NodeJS.ErrnoException).code === "EACCES";
  }
}

export function userNamespaceRemedy(root: string = "/"): string {
  if (!CONTAINER_MARKS.some((mark) => existsSync(join(root, mark))))
    return `Run \`${setupCommand}\` to allow unprivileged user namespaces.`;
  if (!isRestrictedByAppArmor(root))
    return "Start the container with the security options that docker-compose.yml gives this worker.";
  return (
    "The host's AppArmor allows user namespaces only to containers with a profile for them. On the host, run " +
    "`sudo cp deploy/apparmor/unikiln-worker /etc/apparmor.d/ && sudo apparmor_parser -r /etc/apparmor.d/unikiln-worker`, " +
    "add the line UNIKILN_APPARMOR_PROFILE=unikiln-worker to the file .env, and run `docker compose up` again."
  );
}
