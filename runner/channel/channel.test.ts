import { PassThrough, Writable } from "node:stream";
import { expect, test } from "vitest";
import { Channel } from "./channel.ts";
import { encodeFrame, FRAME, numbers, WINDOW_BYTES } from "./frames.ts";
import { Job } from "./job.ts";

function openJob(): { channel: Channel; job: Job } {
  const channel = new Channel();
  channel.attach(new PassThrough().resume());
  const stuck = new Writable({ write() {} });
  return { channel, job: new Job(channel.open, { args: ["a"] }, { stdout: stuck }) };
}

test.each([
  ["more output than it has credit for", encodeFrame(FRAME.stdout, 1, Buffer.alloc(WINDOW_BYTES + 1))],
  ["credit for input that was never sent", encodeFrame(FRAME.credit, 1, numbers(1))],
  ["a status that is none", encodeFrame(FRAME.exit, 1, Buffer.from('{"status":-1}'))],
])("a guest that sends %s loses the job", async (_, bytes) => {
  const { channel, job } = openJob();
  channel.receive(bytes);
  expect(await job.ended).toMatchObject({ status: 125 });
});

test("a frame may come in pieces, after a whole window of output", async () => {
  const { channel, job } = openJob();
  channel.receive(encodeFrame(FRAME.stdout, 1, Buffer.alloc(WINDOW_BYTES)));
  for (const byte of encodeFrame(FRAME.exit, 1, Buffer.from('{"status":3}')))
    channel.receive(Buffer.of(byte));
  expect(await job.ended).toEqual({ status: 3 });
});
