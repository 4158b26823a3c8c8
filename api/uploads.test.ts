import { createHash, randomBytes } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { SNAPSHOT_MARK } from "../core/snapshot.ts";
import { eventually, storedFiles } from "./test/jobs.ts";
import { type Stack, shareServers, startStack } from "./test/stack.ts";

shareServers();

const MIB = 2 ** 20;

async function expectNothingKept(stack: Stack) {
  await eventually(() => expect(storedFiles(stack)).toEqual([]));
  expect(await stack.sql("select sha256 from blobs")).toEqual([]);
}

const beginUpload = ({ url, token }: Stack, headers = {}) =>
  request(`${url}/api/v1/uploads`, {
    method: "POST",
    headers: { ...headers, authorization: `Bearer ${token}` },
  }).on("error", () => undefined);

test("a file over 10 MiB arrives whole, and the same bytes are stored once", async () => {
  const stack = await startStack();
  const bytes = randomBytes(24 * MIB + 1);
  const progress: number[] = [];
  const onProgress = (sent: number) => progress.push(sent);
  const first = await stack.client.upload(new Blob([bytes]), { name: "big", onProgress });
  const second = await stack.client.upload(new Blob([bytes]), { name: "again" });

  const sha256 = createHash("sha256").update(bytes).digest("hex");
  expect(first).toMatchObject({ name: "big", size: bytes.length, sha256 });
  expect(second).toMatchObject({ name: "again", sha256 });
  expect(second.id).not.toBe(first.id);
  expect(progress.at(-1)).toBe(bytes.length);
  expect(storedFiles(stack).map((path) => readFileSync(path).equals(bytes))).toEqual([true]);
});

test("bytes reach the disk as they arrive, and an aborted upload leaves none", async () => {
  const stack = await startStack();
  const upload = beginUpload(stack, { "content-length": 8 * MIB });
  upload.write(Buffer.alloc(MIB));
  await eventually(() => expect(storedFiles(stack).map((path) => statSync(path).size)).toEqual([MIB]));
  upload.destroy();
  await expectNothingKept(stack);
});

test("the limit holds to the byte, whether or not the length is declared", async () => {
  const stack = await startStack({ limits: { uploadMib: 1 } });
  const refusal = { code: "too_large", message: expect.stringContaining("limit of 1 MiB") };
  for (const size of [MIB + 1, 32 * MIB]) {
    await expect(stack.client.upload(new Blob([Buffer.alloc(size)]), { name: "x" })).rejects.toMatchObject(
      refusal,
    );
  }

  const undeclared = beginUpload(stack);
  undeclared.write(Buffer.alloc(MIB + 1));
  const reply = await new Promise((resolve) => undeclared.on("response", (body) => resolve(json(body))));
  undeclared.destroy();
  expect(reply).toMatchObject({ status: 413, code: "too_large" });
  await expectNothingKept(stack);

  expect(await stack.client.upload(new Blob([Buffer.alloc(MIB)]), { name: "x" })).toMatchObject({
    size: MIB,
  });
});

test("the body is the file whatever its type, but a form or a compressed body is refused", async () => {
  const stack = await startStack();
  const post = async (init: RequestInit) =>
    (await stack.fetch(`${stack.url}/api/v1/uploads`, { method: "POST", ...init })).json();

  const form = new FormData();
  form.set("file", new Blob(["abc"]));
  for (const init of [{ body: form }, { body: "abc", headers: { "content-encoding": "gzip" } }]) {
    expect(await post(init)).toMatchObject({ status: 400, detail: expect.stringContaining("--data-binary") });
  }
  await expectNothingKept(stack);

  for (const type of ["application/x-www-form-urlencoded", "application/json", "text/plain"]) {
    expect(await post({ body: "{a=", headers: { "content-type": type } })).toMatchObject({ size: 3 });
  }
  expect(await post({ body: Buffer.from("abc") })).toMatchObject({ size: 3, name: "program" });
  expect(await post({})).toMatchObject({ size: 0 });
});

test("a snapshot is refused, since it holds secrets", async () => {
  const stack = await startStack();
  const snapshot = new Blob([SNAPSHOT_MARK.slice(0, 3), SNAPSHOT_MARK.slice(3), randomBytes(MIB)]);
  await expect(stack.client.upload(snapshot, { name: "a" })).rejects.toThrow(/never stores one/);
  await expectNothingKept(stack);
});
