import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { conflictsIn } from "../../core/settings/conflicts.ts";
import { fieldNamedIn, inFormTerms } from "./remedies.ts";

test.each([
  [
    "runner/checks.ts",
    "Build it with the network (`network: true`)",
    "Set “Network stack” to “Use a kernel with a network stack”",
  ],
  ["client/files/context.ts", 'Set "dockerfile" to one of', "Set “Dockerfile's location” to one of"],
  ["builder/engines/failure.ts", 'Set "target" to a name', "Set “Stage” to a name"],
  [
    "builder/engines/failure.ts",
    "Give credentials for the",
    "Set a “Registry login” on the Project page for the",
  ],
  [
    "builder/engines/failure.ts",
    "Give it with --secret, or in the service as a project's secret with the use build.",
    "Set it under “Secrets” on the Project page, given as “Build secret”.",
  ],
  ["builder/slim.ts", 'that it lacks in "keep".', "that it lacks in “Keep too”."],
  ["builder/libraries/supply.ts", "add it as an extra file", "add it under “Extra files”"],
  [
    "runner/suites/command.ts",
    "Give --load COMMAND and --metric NAME=REGEX.",
    "Give “Load command” and “Metrics”.",
  ],
  ["runner/suites/command.ts", "Give it with --port.", "Give it under “Port”."],
  ["runner/suites/command.ts", "name that in --operations.", "name that under “Count of operations”."],
  [
    "runner/protocols/recognise.ts",
    "a client of its own: --load COMMAND --metric NAME=REGEX.",
    "a client of its own: “Load command” and “Metrics”.",
  ],
  [
    "runner/protocols/grpc.ts",
    "as --path /PACKAGE.SERVICE/METHOD, and its request as --message.",
    "under “Path” (/PACKAGE.SERVICE/METHOD), and its request under “gRPC message”.",
  ],
  ["runner/guest/failures.ts", "choose the hypervisor qemu-tcg", "choose “QEMU emulated” under “Hypervisor”"],
  ["runner/http/probe.ts", "or raise the time limit.", "or raise “Timeout”."],
  ["runner/guest/failures.ts", "Give it more memory.", "Raise “Memory”."],
])("%s: %s", (file, remedy, expected) => {
  expect(readFileSync(join(import.meta.dirname, "../..", file), "utf8")).toContain(remedy);
  expect(inFormTerms(remedy)).toBe(expected);
});

test("no conflict between settings names a flag", () => {
  const conflicts = [
    { load: "x" },
    { udp: true },
    { load: "x", metrics: { a: "a" }, operations: "b" },
  ].flatMap(conflictsIn);
  expect(conflicts).toHaveLength(3);
  for (const { message } of conflicts) expect(inFormTerms(message)).toMatch(/^[^-]*under “[^-]*(\(.*\))?$/);
});

test.each([
  'Line 2 failed, after printing "start it with --port 80". Correct the command.',
  "Rebuild it for x86-64 Linux (Rust: --target x86_64-unknown-linux-musl).",
  "Build it with --platform linux/amd64.",
])("%s stays as it is", (message) => {
  expect([inFormTerms(message), fieldNamedIn(message)]).toEqual([message, undefined]);
});
