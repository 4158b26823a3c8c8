// Inside the nested machine: saves visits.c, restores it twice at once an hour later, and lets one of those sleep.
import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { runChecked } from "../../../dist/js/host/child.js";
import { runImage } from "../../../dist/js/runner/index.js";
import { takeSnapshot } from "../../../dist/js/runner/snapshot/take.js";

const FILE = "/tmp/visits.snapshot";
const GUEST_PORT = 8123;

async function visit(port) {
  const socket = connect(port, "127.0.0.1");
  socket.write("GET / HTTP/1.0\r\n\r\n");
  const reply = JSON.parse((await text(socket)).split("\r\n\r\n")[1]);
  return { ...reply, leadSeconds: reply.time - Date.now() / 1000 };
}

/** Of each process that maps the snapshot, the kilobytes of it that it has in memory and shares. */
function sharedKib() {
  const mapping = /rw-p .*visits\.snapshot\n(?:.*\n)*?Shared_Clean: +(\d+).*\nShared_Dirty: +(\d+)/;
  return readdirSync("/proc").flatMap((pid) => {
    try {
      const [, clean, dirty] = mapping.exec(readFileSync(`/proc/${pid}/smaps`, "utf8"));
      // The file is in a tmpfs here, whose pages are never clean.
      return Number(clean) + Number(dirty);
    } catch {
      return [];
    }
  });
}

async function whileRestored(port, options, work) {
  const [cut, forwards] = [new AbortController(), [{ host: port, guest: GUEST_PORT }]];
  let run;
  await new Promise((onStart, reject) => {
    run = runImage({ image: FILE, forwards, signal: cut.signal, onStart, ...options });
    run.catch(reject);
  });
  try {
    return await Promise.race([work(), run]);
  } finally {
    cut.abort();
    await run.catch(() => {});
  }
}

const anHourOn = () => runChecked(["date", "--set", "+1 hour"]);

export async function saveAndRestore(options) {
  await runChecked(["ip", "link", "set", "lo", "up"]);
  rmSync(FILE, { force: true });
  const output = await open(FILE, "wx+", 0o600);
  const readiness = { port: GUEST_PORT, timeoutSeconds: 600 };
  await takeSnapshot({ ...options, memoryMib: 32, output, readiness }).finally(() => output.close());
  await anHourOn();
  const together = await whileRestored(9001, {}, () =>
    whileRestored(9002, {}, async () => ({
      replies: [await visit(9001), await visit(9002)],
      sharedKib: sharedKib(),
    })),
  );
  let isAsleep = false;
  const onSleep = (now) => {
    isAsleep = now;
  };
  const woken = await whileRestored(9003, { sleepAfterSeconds: 1, onSleep }, async () => {
    const replies = [];
    for (const _ of [1, 2]) {
      while (!isAsleep) await setTimeout(200);
      await anHourOn();
      replies.push(await visit(9003));
    }
    return replies;
  });
  const { uid, mode } = statSync(FILE);
  return { ...together, woken, owner: { uid, mode: mode & 0o777 } };
}
