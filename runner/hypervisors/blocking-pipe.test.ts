import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startChild } from "../../host/child.ts";
import { openBlockingPipe } from "./blocking-pipe.ts";

async function written(script: string, stallMs: number) {
  const pipe = await openBlockingPipe();
  onTestFinished(pipe.close);
  const child = startChild(["sh", "-c", script], { stdout: pipe.fd, stdin: "pipe", timeoutMs: 60_000 });
  const stream = pipe.read(child.exited);
  stream.once("readable", () => child.stdin.end("\n"));
  await sleep(stallMs);
  return { bytes: (await buffer(stream)).length, exitCode: (await child.exited).exitCode };
}

test("a writer that makes its output non-blocking loses nothing to a slow reader", async () => {
  // The first dd sets the flag. The second would fail once the pipe was full.
  const script =
    "dd if=/dev/zero bs=1 count=1 oflag=nonblock && read -r _ && dd if=/dev/zero bs=1000 count=1000";
  expect(await written(script, 500)).toEqual({ bytes: 1_000_001, exitCode: 0 });
});

test("the stream ends if the writer exits in silence", async () => {
  expect(await written("exit 3", 0)).toEqual({ bytes: 0, exitCode: 3 });
});
