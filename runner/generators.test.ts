/** Each generator's real output, against servers on loopback that behave and misbehave. No guest is booted. */
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { describe, expect, test } from "vitest";
import { RunSettings } from "../core/config.ts";
import { fillPlaceholders } from "../core/placeholders.ts";
import { planCpus } from "../host/cpus.ts";
import { applyRedisLoad } from "./generators/redis-benchmark.ts";
import { ab } from "./http/ab.ts";
import { ratePerSecond, Server } from "./http/load.ts";
import { strict } from "./http/strict.ts";
import { wrk } from "./http/wrk.ts";
import { guest } from "./test/loopback.ts";
import { listen } from "./test/servers.ts";
import { requestOf } from "./workload.ts";

const cpus = planCpus().generator.slice(0, 1);

/** Loads a server that says "right" before and after, and does `underLoad` between. */
async function measure(generator, underLoad, { connections = 2, timeoutSeconds = 30, ...request } = {}) {
  let isLoaded = false;
  const http = createHttpServer((ask, reply) => (isLoaded ? underLoad(reply, ask) : reply.end("right")));
  const endpoint = { port: await listen(http), path: "/", ...request };
  const plan = { endpoint, timeoutSeconds: 30, cpus, guestCpus: [] };
  const server = await Server.reach(guest, plan);
  isLoaded = true;
  const load = await server.load((_, it) => generator(guest, { ...it, timeoutSeconds }), connections, 1);
  isLoaded = false;
  await server.finish();
  return load;
}

describe.each([
  ["wrk", wrk],
  ["ab", ab("right".length)],
  ["the strict generator", strict({ keepAlive: true })],
])("%s", (_, generator) => {
  test("counts the replies that the server sent", async () => {
    let sent = 0;
    const load = await measure(generator, (reply) => reply.end("right", () => sent++));
    // Each connection may have one on its way at the end, and one that opened it.
    expect(sent - load.replies).toSatisfy((extra) => extra >= 0 && extra <= 4);
    expect(ratePerSecond(load)).toBeGreaterThan(0);
  });

  test.each([
    ["answers 500", (reply) => reply.writeHead(500).end("right"), /status of 400 or above/],
    ["gives a wrong body", (reply) => reply.end("wrong!"), /another body/],
    ["says nothing", () => {}, /no whole reply|ab stopped/],
    ["hangs up", (reply) => reply.destroy(), /no whole reply|ab stopped/],
  ])("gives no figure for a server that %s", async (name, underLoad, words) => {
    const measuring = measure(generator, underLoad, { timeoutSeconds: name === "says nothing" ? 1 : 30 });
    await expect(measuring).rejects.toMatchObject({
      code: "bad_response",
      message: expect.stringMatching(words),
    });
  });
});

describe.each([
  ["wrk", wrk],
  ["the strict generator", strict({ keepAlive: false })],
])("%s", (_, generator) => {
  test("sends the request as it was given, and looks for the expected text", async () => {
    const request = {
      body: 'é"]]\\\n',
      headers: { Authorization: "Bearer x'y" },
      expect: "right",
      status: 200,
    };
    const seen = new Set();
    const underLoad = async (reply, ask) => {
      const body = Buffer.concat(await ask.toArray().catch(() => [Buffer.from(request.body)]));
      seen.add(`${ask.method} ${ask.headers.authorization} ${body}`);
      reply.end("wrong");
    };
    await expect(measure(generator, underLoad, request)).rejects.toThrow(/lacked the expected text/);
    expect([...seen]).toEqual([`POST Bearer x'y ${request.body}`]);
  });
});

test("one connection that is starved fails the strict generator", async () => {
  let starved = null;
  const underLoad = (reply) => {
    starved ??= reply.socket;
    if (reply.socket !== starved) reply.end("right");
  };
  const measuring = measure(strict({ keepAlive: true }), underLoad, { connections: 5, timeoutSeconds: 2 });
  await expect(measuring).rejects.toThrow(/of them had no reply/);
});

test("at a fixed rate, a stall is charged to every request that it holds up", async () => {
  let count = 0;
  const underLoad = (reply) => setTimeout(() => reply.end("right"), ++count === 2 ? 1000 : 0);
  const load = await measure(strict({ keepAlive: true, rate: 50 }), underLoad, { connections: 1 });
  expect(load.replies).toBe(50);
  expect(load.p50).toBeGreaterThan(450_000);
});

test("of a fixed number of requests, a connection that the server neglects leaves its share to the others", async () => {
  const sockets = [];
  let release = null;
  const underLoad = (reply) => {
    sockets.push(reply.socket);
    if (sockets.length === 1) release = () => reply.end("right");
    else reply.end("right");
    if (sockets.length === 40) release();
  };
  const load = await measure(strict({ keepAlive: true, requests: 40 }), underLoad, { connections: 4 });
  expect(load.replies).toBe(40);
  expect(sockets.filter((it) => it === sockets[0])).toHaveLength(1);
});

describe("requests that vary", () => {
  /** Takes a server that refuses a key twice through all that a sample asks of it. */
  async function sample(workload, { isGood = (_count: number) => true } = {}) {
    const seen: { method: string; path: string; body: string }[] = [];
    const keys = new Set();
    const http = createHttpServer(async (ask, reply) => {
      const body = String(Buffer.concat(await ask.toArray()));
      seen.push({ method: ask.method, path: ask.url, body });
      const isTaken = ask.method === "POST" && keys.size === keys.add(body).size;
      reply
        .writeHead(isTaken ? 409 : ask.method === "POST" ? 201 : 200)
        .end(isGood(seen.length) ? "right" : "");
    });
    const endpoint = { port: await listen(http), ...requestOf(undefined, RunSettings.parse(workload)) };
    // Requests are numbered for each guest.
    const server = await Server.reach({ ...guest }, { endpoint, timeoutSeconds: 30, cpus, guestCpus: [] });
    await server.warmUp(strict({ keepAlive: true, requests: 20 }), 2, 0);
    const load = await server.load(strict({ keepAlive: true, requests: 400 }), 4, 0);
    return { seen, load, ...(await server.finish()) };
  }

  test("probes and generators count on from one another, and fill placeholders alike", async () => {
    const body = "é {{seq}} {{random}} {{uuid}} {{random:5..9}} {{other}}";
    const { seen } = await sample({ path: "/{{seq}}", body });
    const numbers = seen.map(({ path }) => Number(path.slice(1)));
    expect(numbers.toSorted((a, b) => a - b)).toEqual(numbers.map((_, index) => index + 1));
    expect(seen.map((it) => it.body)).toEqual(numbers.map((number) => fillPlaceholders(body, number)));
    const uuid = "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}";
    for (const it of seen)
      expect(it.body).toMatch(new RegExp(`^é \\d+ [0-9a-f]{16} ${uuid} [5-9] {{other}}$`));
    expect(new Set(seen.map((it) => it.body.split(" ")[4])).size).toBe(5);
  });

  const order = { path: "/orders", body: "{{random}}", status: 201 };

  test("a mix keeps to its weights, and has figures and a first answer for each request", async () => {
    const { load, answers } = await sample({ requests: [{ path: "/items", weight: 3 }, order] });
    expect(load.byRequest.map(({ replies }) => replies)).toEqual([300, 100]);
    expect(answers.map(({ text }) => text)).toEqual(["Status 200\nright", "Status 201\nright"]);
  });

  test("each request is held to its own checks", async () => {
    const requests = [{ path: "/items" }, { ...order, expect: "right" }];
    await expect(sample({ requests }, { isGood: (count) => count < 100 })).rejects.toThrow(
      /replies to POST \/orders lacked the expected text/,
    );
  });

  test.each([[{ body: "key" }], [{ requests: [{ path: "/items" }, { ...order, body: "key" }] }]])(
    "a key that is sent twice fails, with the remedy",
    (workload) => expect(sample(workload)).rejects.toThrow(/409 \(if each request needs a key of its own/),
  );
});

describe("redis-benchmark", () => {
  async function load(reply, timeoutSeconds) {
    const answer = (socket) => (chunk) =>
      socket.write(reply.repeat(String(chunk).match(/\*\d/g)?.length ?? 0));
    const port = await listen(createServer((socket) => socket.on("data", answer(socket))));
    return applyRedisLoad(guest, { port, connections: 2, requests: 20_000, timeoutSeconds, cpus });
  }

  test("gives the rates that it printed", async () => {
    const { get, set, output } = await load("+OK\r\n", 60);
    expect(output).toContain(`"SET","${set.toFixed(2)}"`);
    expect(output).toContain(`"GET","${get.toFixed(2)}"`);
  });

  test.each([
    ["errors", "-OOM no room\r\n", 60, /OOM no room/],
    ["another protocol", "HTTP/1.1 400 Bad Request\r\n", 60, /Protocol error/],
    ["nothing", "", 1, /stopped answering/],
  ])("gives no figure for a server that answers with %s", (_, reply, seconds, words) =>
    expect(load(reply, seconds)).rejects.toThrow(words),
  );
});
