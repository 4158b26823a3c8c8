// The whole build runs in a network namespace with no way out, where one server stands for every address.

import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { cliPath } from "../../host/paths.ts";
import { isolateCache, layerOf } from "../test/containers.ts";
import { scratch } from "../test/fixtures.ts";

isolateCache();

const [PUBLIC, OWN, PRIVATE, OPENED] = ["100.128.0.1", "10.1.0.9", "10.2.0.1", "10.1.0.1"];
const SERVERS = `
require("net").createServer((socket) => socket.end("reached")).listen(80);
const dns = require("dgram").createSocket("udp4").on("message", (query, { port, address }) => {
  const end = query.indexOf(0, 12) + 5, isA = query[end - 3] === 1;
  const answer = isA ? [192, 12, 0, 1, 0, 1, 0, 0, 0, 9, 0, 4, ${PUBLIC.split(".")}] : [];
  dns.send(Buffer.from([query[0], query[1], 129, 128, 0, 1, 0, +isA, 0, 0, 0, 0, ...query.subarray(12, end), ...answer]), port, address);
}).bind(53, "127.0.0.1", () => {
  require("child_process").spawn(process.argv[2], process.argv.slice(3), { stdio: "inherit" }).on("exit", process.exit);
});`;

test("RUN reaches public names and opened ranges, and no other private address", async ({ skip }) => {
  skip(process.getuid() !== 0, "needs root");
  const places = ["packages.test", PUBLIC, OPENED, PRIVATE, OWN];
  const cwd = scratch({
    "context/base.tar": await layerOf(),
    "context/Dockerfile": `FROM scratch\nADD base.tar /
RUN for at in ${places.join(" ")}; do echo "$at=$(bash -c "cat </dev/tcp/$at/80" 2>/dev/null || echo closed)"; done; exit 1`,
    "servers.cjs": SERVERS,
    "resolv.conf": "nameserver 127.0.0.1\n",
  });
  const setUp = `ip link set lo up; ip address add ${OWN}/32 dev lo; ip route add local default dev lo
    mount --bind resolv.conf /etc/resolv.conf; exec "$@"`;
  const command = [process.execPath, "servers.cjs", cliPath, "build", "context", "-o", join(cwd, "image")];
  const { stderr } = await execa("unshare", ["--net", "--mount", "sh", "-ec", setUp, "sh", ...command], {
    cwd,
    env: { UNIKILN_BUILD_ALLOW: "10.1.0.0/16" },
    reject: false,
  });
  expect(stderr.match(/(?<=^#\d+ )\S+=\w+$/gm), stderr).toEqual(
    places.map((at, index) => `${at}=${index < 3 ? "reached" : "closed"}`),
  );
  expect(stderr.split("\n").at(-1)).toMatch(/tried to reach .*10\.2\.0\.1:80.*UNIKILN_BUILD_ALLOW/);
});
