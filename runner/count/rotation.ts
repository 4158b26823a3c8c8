/**
 * Passes QEMU's one thread on to the next vCPU of a counted guest.
 *
 * Before version 8.1, the first vCPU that is awake gets every instruction up to the next timer, again and again. Another
 * runs only when that one halts or executes PAUSE. Linux waits for a new vCPU with neither, so its boot would never end.
 *
 * QEMU does move on when its main thread sets a timer that is due before all others. The monitor can do that with a frame
 * buffer, so there is one for this purpose, on a network that leads nowhere. It is off again before the guest goes on.
 */
import type { Monitor } from "../hypervisors/monitor.ts";

const ID = "rotation";

/** Gives the function that rotates. It must be called while the plugin holds the guest. */
export function startRotation(monitor: Monitor): () => Promise<unknown> {
  // On the command line, QEMU would warn that the network leads nowhere.
  monitor.add("netdev_add", { type: "hubport", id: ID, hubid: 0 });
  monitor.add("object-add", { "qom-type": "filter-buffer", id: ID, netdev: ID, interval: 1 });
  // A new buffer starts its timer even if it is made with this status.
  void monitor.setProperty(ID, "status", "off");
  return () => Promise.all(["on", "off"].map((status) => monitor.setProperty(ID, "status", status)));
}
