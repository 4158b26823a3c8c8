/**
 * When the frames of a counted guest come and go. Left to QEMU's main thread, that would depend on the host's scheduler,
 * and so would the number of interrupts and notifications that the guest pays for.
 */
import type { Monitor } from "../hypervisors/monitor.ts";

/** Options of virtio-net. The vCPU's own thread sends each frame, a nanosecond after the guest has offered it. */
export const SENDS_AT_ONCE = ",tx=timer,x-txtimer=1";

/** Frames for the guest wait in a buffer, which is emptied this often by the guest's own clock. */
export const DELIVERY_MICROSECONDS = 1000;

const bufferOf = (netdev: string): string => `${netdev}-buffer`;

export function frameBufferArgs(netdev: string): string[] {
  const options = `id=${bufferOf(netdev)},netdev=${netdev},queue=tx,interval=${DELIVERY_MICROSECONDS}`;
  return ["-object", `filter-buffer,${options}`];
}

/** That of the guest's first network device. */
const BUFFER = bufferOf("net");

/** It applies from the next delivery on. */
export function setDeliveryInterval(monitor: Monitor, microseconds: number): Promise<void> {
  return monitor.setProperty(BUFFER, "interval", microseconds);
}

/** Turning the buffer off empties it, and turning it on starts a new interval. */
export async function deliverFrames(monitor: Monitor): Promise<void> {
  await Promise.all(["off", "on"].map((status) => monitor.setProperty(BUFFER, "status", status)));
}
