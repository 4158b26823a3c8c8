import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { buildImage } from "../../builder/index.ts";
import { hello, scratch, unpack } from "../../builder/test/fixtures.ts";
import { configJsonSchema } from "../../core/config-schema.ts";
import { CONFIG_KEYS, readConfig } from "./config-file.ts";

const read = (content) => readConfig(join(scratch({ "unikiln.yaml": content }), "unikiln.yaml"));

const SAMPLE = `args: [--port, 8080, 0755, no, ""]
env:
  VERSION: 1.10
  DEBUG: true
  EMPTY:
  CITY: Zürich
network: false
port: 8080
path: /health?x=1
`;

test.each([
  ["UTF-8", SAMPLE],
  ["a byte-order mark and CRLF", `\ufeff${SAMPLE.replaceAll("\n", "\r\n")}`],
  ["CR", SAMPLE.replaceAll("\n", "\r")],
  ["UTF-16", Buffer.from(`\ufeff${SAMPLE}`, "utf16le")],
  ["big-endian UTF-16", Buffer.from(`\ufeff${SAMPLE}`, "utf16le").swap16()],
])("values reach the program as they were typed, in a file saved with %s", (_, content) => {
  const { settings, run } = read(content);
  expect(settings).toEqual({
    args: ["--port", "8080", "0755", "no", ""],
    env: { VERSION: "1.10", DEBUG: "true", EMPTY: "", CITY: "Zürich" },
    network: false,
  });
  expect(run).toEqual({ port: 8080, path: "/health?x=1" });
});

test.each(["", "# nothing\n", "---\n", "args:\nenv:\n  # A: 1\nfiles:\n"])("%j sets nothing", (content) => {
  const { settings, files, run } = read(content);
  expect({ settings, files, run }).toEqual({ settings: {}, files: [], run: {} });
});

test.each([
  ["prot: 80", /"prot" is not a known key: the nearest is "port"\. The keys are .*port/],
  ["port: http", /"port" must be a whole number/],
  ["port: 70000", /"port".*65535/],
  ["path: health", /"path" must start with '\/'/],
  ["args: --port 80", /"args" must be a list/],
  ["args:\n  - a: b", /"args" item 1 must be one value/],
  ["env:\n  - A=1", /"env" must be a mapping/],
  ["env:\n  A=B: 1", /"env" "A=B" must not be empty or hold '='/],
  ["files:\n  - static: /srv", /"files" item 1 must be HOST:GUEST/],
  ["files: [static]", /"files" item 1 must be HOST:GUEST/],
  ["workdir: app", /"workdir" must be an absolute path/],
  ["cpus: 17", /"cpus" must be from 1 to 16/],
  ["network: maybe", /"network" must be true or false/],
  ["requests: [{weight: 2}]", /"requests" item 1 "path" must be given/],
  ["requests: [{path: /, wieght: 2}]", /"requests" item 1 must not have the key "wieght"/],
  ["requests: [{path: /, weight: 0.5}]", /"weight" must be a whole number from 1 to 1000/],
  ["requests:\n- path: /{{sequence}}", /"path" must write each placeholder as/],
  ["path: /a\nrequests: [{path: /b}]", /"requests" must not go with a path/],
  ["load: touch x", /"load" is not a known key/],
  ["port: 1\nport: 2", /unique at line 2/],
  ["env:\n\tA: 1", /Tabs are not allowed.*line 2/],
  ["args: [*.txt]", /starts with '\*' in quotes/],
  ["port: 1\n---\nport: 2", /more than one document/],
  ["port: 1\npath:\u00a0/a", /line 2 has a no-break space/],
  ["- a", /the file must be a mapping/],
  [Buffer.from("args: [Z\xfcrich]", "latin1"), /not UTF-8/],
])("refuses %j", (content, message) => {
  expect(() => read(content)).toThrow(
    expect.objectContaining({ code: "invalid_config", message: expect.stringMatching(message) }),
  );
});

test("the request overrides a given file, which overrides the folder's own", async () => {
  const folder = scratch({
    "app/bin/server": readFileSync(hello),
    "app/site/page": "page",
    "app/unikiln.yaml":
      "program: bin/server\nargs: [a]\nenv: {A: 1, B: 1, C: 1}\nfiles: [site:/srv]\nport: 1\npath: /p",
    "other.yaml": "args: [b]\nenv: {B: 2, C: 2}\nport: 2",
  });
  const image = await buildImage({
    input: { path: join(folder, "app") },
    configPath: join(folder, "other.yaml"),
    settings: { env: { C: "3" }, args: undefined },
    output: join(folder, "image"),
  });
  expect(image.manifest).toMatchObject({ args: ["/app/server", "b"], env: { A: "1", B: "2", C: "3" } });
  expect(image.run).toEqual({ port: 2, path: "/p" });
  expect(readFileSync(join(await unpack(image.path), "srv/page"), "utf8")).toBe("page");
});

test.each(["512", "512M", "512MiB", '"512 mb"', "0.5G"])("memory: %s is 512 MiB", (size) => {
  expect(read(`memory: ${size}\nport: "80"`).run).toEqual({ memoryMib: 512, port: 80 });
});

test("the JSON Schema describes every key, and no other", () => {
  const { properties, additionalProperties } = configJsonSchema();
  expect([Object.keys(properties).sort(), additionalProperties]).toEqual([CONFIG_KEYS.toSorted(), false]);
  expect(properties.port).toMatchObject({ type: ["integer", "string"], maximum: 65535 });
  expect(properties.args.items.type).toContain("number");
});
