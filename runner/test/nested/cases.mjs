// Inside the nested machine: boots each case through the runner, and writes down what happened.
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { setTimeout } from "node:timers/promises";
import { runChecked, runChild, startChild } from "../../../dist/js/host/child.js";
import { volumeToolPath } from "../../../dist/js/host/paths.js";
import { benchmark, offeredHypervisors, runImage, withGuest } from "../../../dist/js/runner/index.js";
import { saveAndRestore } from "./snapshots.mjs";

const LIMIT_SECONDS = 600;
/** How stopping.c ends its greeting. */
const READY = / at [\d.]+\n/;

async function listening(guest) {
  const find = () => guest.console.reports.find(({ event }) => event === "listen");
  const { port } = await guest.until(find, LIMIT_SECONDS * 1000);
  return `http://${guest.address}:${port}`;
}

/** What a program has said once it is ready. */
async function spoken(guest, ready = READY) {
  while (!ready.test(guest.console.text())) {
    guest.throwIfStopped();
    await setTimeout(500);
  }
  return { console: guest.console.text(), nowSeconds: Date.now() / 1000 };
}

/** How often the host's vhost threads have been woken for work. */
async function vhostWakings() {
  const script = "for task in /proc/[0-9]*; do ! grep -qs ^vhost- $task/comm || cat $task/status; done";
  return Number(/^voluntary_ctxt_switches:\s*(\d+)/m.exec(await runChecked(["sh", "-c", script]))?.[1] ?? 0);
}

/** How far ahead of this machine's clock probe.c's is, by its next reading but one. */
async function clockLeadSeconds(guest) {
  const readings = () => [...guest.console.text().matchAll(/^time (\d+) \d+$/gm)];
  for (const count = readings().length + 2; readings().length < count; await setTimeout(100))
    guest.throwIfStopped();
  return (Number(readings().at(-1)[1]) - Date.now()) / 1000;
}

/** Firecracker alone, as a user would start it, with what the runner does not give it. */
function startFirecracker(flags, config) {
  writeFileSync("/tmp/firecracker.json", JSON.stringify({ drives: [], ...config }));
  return startChild(["firecracker", ...flags, "--config-file", "/tmp/firecracker.json"], {
    timeoutMs: 300_000,
  });
}

const ACTIONS = {
  offer: offeredHypervisors,
  run: (options) => runImage({ ...options, timeoutSeconds: LIMIT_SECONDS }),
  bench: ({ image, settings }) => benchmark({ image, settings }),
  serve: ({ path = "/", ...options }) =>
    withGuest({ ...options, reportListeners: true }, async (guest) => {
      const url = `${await listening(guest)}${path}`;
      const run = async (command) => (await guest.run(command, { timeoutMs: LIMIT_SECONDS * 1000 })).stdout;
      const body = await run(["busybox", "wget", "-qO-", url]);
      const load = await run(["wrk", "-t1", "-c4", "-d5s", "--timeout=60s", url]);
      return { body, load, vhostWakings: await vhostWakings() };
    }),
  start: (options) => withGuest(options, spoken),
  shutDown: (options) =>
    withGuest(options, async (guest) => {
      await spoken(guest);
      await runChecked(["xl", "shutdown", "--all"]);
      return { ...(await guest.ended(LIMIT_SECONDS)), ...(await spoken(guest)) };
    }),
  /** Moves the clock of this emulated machine, which is the guest's host, on by an hour and back. */
  moveClock: (options) =>
    withGuest(options, async (guest) => {
      const leads = [await clockLeadSeconds(guest)];
      for (const step of ["+1 hour", "-1 hour"]) {
        await runChecked(["date", "--set", step]);
        await setTimeout(2000);
        leads.push(await clockLeadSeconds(guest));
      }
      return leads;
    }),
  async serveOverPci({ image }) {
    const tap = "ip tuntap add pci0 mode tap && ip address add 10.0.9.1/24 dev pci0 && ip link set pci0 up";
    await runChecked(["sh", "-c", tap]);
    const child = startFirecracker(["--no-api", "--enable-pci"], {
      "boot-source": { kernel_image_path: image, boot_args: "ip=10.0.9.2::10.0.9.1:255.255.255.0" },
      "network-interfaces": [{ iface_id: "net", host_dev_name: "pci0" }],
    });
    const fetch =
      "for try in $(seq 40); do timeout 5 busybox wget -qO- http://10.0.9.2:8080 && break; sleep 1; done";
    return runChecked(["sh", "-c", fetch]).finally(() => child.kill());
  },
  async ctrlAltDel({ image }) {
    const socketPath = "/tmp/firecracker.sock";
    const child = startFirecracker(["--api-sock", socketPath], {
      "boot-source": { kernel_image_path: image },
    });
    let output = "";
    child.stdout.on("data", (chunk) => {
      const wasReady = READY.test(output);
      output += chunk;
      if (!wasReady && READY.test(output))
        request({ socketPath, method: "PUT", path: "/actions" })
          .on("error", () => {})
          .end('{"action_type":"SendCtrlAltDel"}');
    });
    return { ...(await child.exited), output };
  },
  tender: ({ image, parameters }) =>
    runChild(["solo5-hvt", "--mem=16", image, ...parameters], { timeoutMs: 300_000 }),
  /** Runs an image twice on a copy of a volume. */
  async keep({ volume, ...options }) {
    const source = `/tmp/${volume}`;
    copyFileSync(`/opt/images/${volume}`, source);
    const run = () => ACTIONS.run({ ...options, volumes: [{ source, path: "/data" }] });
    await run();
    return { ...(await run()), state: await runChecked([volumeToolPath, source, "check"]) };
  },
  /** Runs an image until it has synced its volume, and then another on what has reached the disk that holds that. */
  async cutPower({ hostDisk, reader, ...options }) {
    const [disk, cut, source] = ["/tmp/disk", "/tmp/disk.cut", "/tmp/volume.cut"];
    const on = (source) => ({ ...options, volumes: [{ source, path: "/data" }], memoryMib: 64 });
    // Only a sync is to write the cache out.
    writeFileSync("/proc/sys/vm/dirty_writeback_centisecs", "0");
    copyFileSync(`/opt/images/${hostDisk}`, disk);
    await runChecked([
      "sh",
      "-c",
      `mkdir -p /mnt/host && mount -t ext4 -o loop,commit=3600 ${disk} /mnt/host`,
    ]);
    const before = await withGuest(on("/mnt/host/volume.ext4"), async (guest) => {
      const said = await spoken(guest, /^tree \w+\n/m);
      copyFileSync(disk, cut);
      return said.console;
    });
    await runChecked(["sh", "-c", `umount -l /mnt/host && rm -f ${disk} ${source}`]);
    await runChecked([volumeToolPath, cut, "get", "/volume.ext4", source]);
    const { console: after } = await ACTIONS.run({ ...on(source), image: `/opt/images/${reader}` });
    return { before, after, state: await runChecked([volumeToolPath, source, "check"]) };
  },
  saveAndRestore,
  domains: () => runChecked(["sh", "-c", "xl list; losetup --list"]),
};

const results = {};
for (const [name, { action, image, ...options }] of Object.entries(
  JSON.parse(readFileSync("/opt/work/cases.json", "utf8")),
)) {
  const started = Date.now();
  results[name] = await ACTIONS[action]({ ...options, image: `/opt/images/${image}` }).catch((error) => ({
    error: `${error.message}\n${error.console ?? error.stack}`,
  }));
  console.log(`${name}, after ${Date.now() - started} ms: ${JSON.stringify(results[name]).slice(0, 2000)}`);
}
writeFileSync("/opt/work/results.json", JSON.stringify(results));
