// The files by which a program finds hosts and their addresses. A container's runtime would supply them.
// An image does not know its network, so it holds placeholders. The guest replaces those, as
// kernel/abi/src/name_service.rs describes, and knows them by their exact text.

import { type Node, newFile } from "../client/files/tree.ts";

/** Every guest's, on every target. */
export const HOST_NAME = "unikiln";

const FILES = {
  "/etc/hostname": `${HOST_NAME}\n`,
  "/etc/hosts": `127.0.0.1\tlocalhost\n::1\tlocalhost\n127.0.1.1\t${HOST_NAME}\t# until the guest has an address\n`,
  "/etc/resolv.conf": "# The name servers of the guest's network.\n",
};

/** Each is a path in /etc, and what goes there. */
export function nameServiceFiles(): [path: string, node: Node][] {
  return Object.entries(FILES).map(([path, text]) => [path, newFile(Buffer.from(text))]);
}
