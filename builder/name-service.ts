// The files by which a program finds hosts and their addresses. A container's runtime would supply them.

import { type Node, newFile } from "./tree.ts";

/** Each is a path in /etc, and what goes there. */
export function nameServiceFiles(): [path: string, node: Node][] {
  return [
    ["/etc/hosts", newFile(Buffer.from("127.0.0.1\tlocalhost\n::1\tlocalhost\n"))],
    // The resolver of QEMU's user network.
    ["/etc/resolv.conf", newFile(Buffer.from("nameserver 10.0.2.3\n"))],
  ];
}
