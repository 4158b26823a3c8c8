// What an ordinary user needs from the system in order to run guests. Root needs none of it.

import { constants, existsSync, readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { asRoot, attempt, canAccess, isRoot, outputOf, run, say, which } from "../lib/system.mjs";
import { installPackages } from "./packages.mjs";

const KVM = "/dev/kvm";
const RESTRICTION = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
/** host/tools.ts looks in this folder first. */
const OWN_UNSHARE = "/usr/local/lib/unikiln/unshare";
const PROFILE_PATH = "/etc/apparmor.d/unikiln";
const PROFILE = `abi <abi/4.0>,

profile unikiln ${OWN_UNSHARE} flags=(unconfined) {
  userns,
}
`;

/** Failing here only makes guests slower, so it does not stop set-up. */
export function grantKvm() {
  if (isRoot || !existsSync(KVM) || canAccess(KVM, constants.R_OK | constants.W_OK)) return;
  const { username } = userInfo();
  say(`${username} cannot open ${KVM}, which guests need in order to run at full speed.`);
  try {
    if (!outputOf(["id", "-nG", username])?.split(" ").includes("kvm")) {
      run(asRoot(["usermod", "-aG", "kvm", username]));
    }
    // A new group counts only from the next login. This covers the time until then.
    installPackages({ acl: ["setfacl"] });
    run(asRoot(["setfacl", "-m", `u:${username}:rw`, KVM]));
  } catch (error) {
    say(`${/** @type {Error} */ (error).message} Until then, guests are emulated.`);
  }
}

/** @param {string} unshare @returns {boolean} */
function makesNamespaces(unshare) {
  return outputOf([unshare, "--user", "--map-root-user", "--net", "--mount", "true"]) !== undefined;
}

/** Ubuntu 24.04 allows user namespaces only to programs that have a profile. The limit stays on for all others. */
export function allowUserNamespaces() {
  if (isRoot || !existsSync(RESTRICTION) || readFileSync(RESTRICTION, "utf8").trim() !== "1") return;
  if (makesNamespaces(existsSync(OWN_UNSHARE) ? OWN_UNSHARE : "unshare")) return;
  say(
    `AppArmor denies the user namespaces that guests run in. Allowing them to a copy of unshare, ${OWN_UNSHARE}.`,
  );
  run(asRoot(["install", "-D", "-m", "755", which("unshare") ?? "/usr/bin/unshare", OWN_UNSHARE]));
  run(asRoot(["tee", PROFILE_PATH]), { input: PROFILE, quiet: true });
  if (!attempt(asRoot(["apparmor_parser", "--replace", PROFILE_PATH])) || !makesNamespaces(OWN_UNSHARE)) {
    say("User namespaces are still denied. `unikiln doctor` says what else to try.");
  }
}
