// The power button, and guests that QEMU pauses.
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { encodePayloadHead, PAGE_BYTES } from "../../core/image.ts";
import { boot, withRig } from "../boot.ts";
import type { Hypervisor } from "../hypervisors/hypervisor.ts";
import { withImage } from "../image.ts";
import { type RunImageOptions, type RunOutcome, runImage } from "../index.ts";
import { failureOf, imageOf, program, subject } from "../test/fixtures.ts";

/** An image of stopping.c, as a Dockerfile with that STOPSIGNAL would give. */
async function stoppedBy(stopSignal: number | undefined): Promise<string> {
  const path = await imageOf({ path: program("stopping") });
  const bytes = readFileSync(path);
  await withImage(path, async ({ manifest, root }) =>
    bytes.set(encodePayloadHead({ ...manifest, stopSignal }, root.bytes), root.offset - PAGE_BYTES),
  );
  writeFileSync(path, bytes);
  return path;
}

/** Asks the program to stop once it has spoken. */
function runAndStop(options: RunImageOptions): Promise<RunOutcome> {
  const [stdout, stop] = [new PassThrough(), new AbortController()];
  void once(stdout, "data").then(() => stop.abort());
  return runImage({ ...options, stdout, stop: stop.signal, timeoutSeconds: 60 });
}

test.each([
  ["unikernel", "qemu-microvm", undefined],
  ["unikernel", "qemu-microvm", 3],
  ["unikernel", "qemu-q35", 37],
  ["linux", "qemu-microvm", 3],
  ["linux", "qemu-q35", 37],
] as const)(
  "on %s under %s, the power button sends the stop signal %s",
  async (target, hypervisor, signal) => {
    // A variable makes the runner send a manifest of its own.
    const env = signal === 3 ? { GREETING: "hi" } : undefined;
    const outcome = await runAndStop({ image: await stoppedBy(signal), target, hypervisor, env });
    expect(outcome).toMatchObject({
      status: 7,
      console: expect.stringContaining(`signal ${signal ?? 15}\n`),
    });
  },
);

test("a guest that QEMU pauses ends the run, with the cause", async () => {
  const failingDisk =
    "driver=blkdebug,inject-error.0.event=none,inject-error.0.iotype=read,image.driver=null-co";
  const run = withRig({ image: await subject("hang") }, (rig) => {
    const plan: Hypervisor["plan"] = async (launch, own) => {
      const planned = await rig.hypervisor.plan(launch, own);
      const command = planned.command.map((word) =>
        word.replace(/^(node-name=root),.*/, `$1,${failingDisk}`).replace("drive=root", "$&,rerror=stop"),
      );
      return { ...planned, command };
    };
    return boot({ ...rig, hypervisor: { ...rig.hypervisor, plan } }, "linux", {}, (guest) => guest.ended(60));
  });
  expect(await failureOf(run)).toMatchObject({
    code: "guest_crashed",
    message: expect.stringMatching(/^QEMU paused the guest, because its disk/),
  });
});
