// Builds of libmemcached 1.0, which Ubuntu 22.04 has, leave memcaslap out by default. Debian 12's program then stands in.

import { join } from "node:path";
import { withScratch } from "../lib/download.mjs";
import { asRoot, cacheDir, run, say, which } from "../lib/system.mjs";
import { extractPackages } from "./linux.mjs";

/** host/tools.ts looks in this folder first. */
const OWN_TOOLS = "/usr/local/lib/unikiln";

export function ensureMemcaslap() {
  if (which("memcaslap", [OWN_TOOLS])) return;
  say(`This system's libmemcached-tools has no memcaslap. Putting Debian's in ${OWN_TOOLS}.`);
  withScratch(cacheDir, (scratch) => {
    const debian = join(scratch, "debian");
    extractPackages(["libmemcached-tools"], debian);
    run(
      asRoot(["install", "-D", "-m", "755", join(debian, "usr/bin/memcaslap"), join(OWN_TOOLS, "memcaslap")]),
    );
  });
}
