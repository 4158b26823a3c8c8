/** The suites of pgbench, memcaslap and h2load, against servers on loopback that behave and misbehave. No guest is booted. */
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { RunSettings } from "../../core/config.ts";
import { runChecked, runChild } from "../../host/child.ts";
import { planCpus } from "../../host/cpus.ts";
import { requireTool } from "../../host/tools.ts";
import { prepareSettings } from "../driver/choose.ts";
import { loginOf, readPgbench } from "../generators/pgbench.ts";
import { guest as loopback } from "../test/loopback.ts";
import { endCall, listen, refuseCall, serveHttp2, startMemcached, startPostgres } from "../test/servers.ts";
import { requestOf } from "../workload.ts";
import { SUITES } from "./index.ts";

/** `commands` is what a result would record. */
async function connect(name, starting, given = {}, env = {}) {
  const settings = RunSettings.parse({ connections: 2, ...given });
  const commands = [];
  const guest = {
    ...loopback,
    env,
    launchedAtMs: performance.now(),
    own(resource) {
      onTestFinished(() => resource.close());
      return resource;
    },
    run: (command, options) => commands.push(command) && runChild(command, options),
  };
  const endpoint = { port: await starting, ...requestOf(SUITES[name], settings) };
  const workload = {
    endpoint,
    settings,
    timeoutSeconds: 30,
    generatorCpus: planCpus().generator,
    guestCpus: [],
  };
  return { ...(await SUITES[name].connect(guest, workload)), commands };
}

async function loadWith(operations, ...server) {
  const client = await connect(...server);
  expect(await client.perform(operations)).toBe(operations);
  return { ...client, ...(await client.finish()) };
}

/** The first request and the last twenty are the runner's own. This one is h2load's. */
const UNDER_LOAD = 50;

describe("http2", () => {
  function reply(stream, status = 200, body = "right") {
    stream.respond({ ":status": status });
    stream.end(body);
  }

  test("keeps a header out of the machine's list of processes", async () => {
    const secret = `Bearer ${randomUUID()}`;
    let [count, listed] = [0, ""];
    const port = serveHttp2((stream, { headers }) => {
      if (++count === UNDER_LOAD) listed = execFileSync("ps", ["-eww", "-o", "args"], { encoding: "utf8" });
      reply(stream, headers.authorization === secret ? 200 : 401);
    });
    await loadWith(100, "http2", port, { headers: { authorization: secret } });
    expect(listed).toMatch(/^\S*h2load .*--header/m);
    expect(listed).not.toContain(secret);
  });

  test("sends the request as it was given, and keeps its headers out of the recorded command", async () => {
    const seen = [];
    const port = serveHttp2((stream, { headers, body }) => {
      seen.push(
        [":method", ":path", ":authority", "authorization"].map((name) => headers[name]).concat(`${body}`),
      );
      reply(stream, 404);
    });
    const headers = { Authorization: `Bearer x'y "$z\\`, Host: "shop.test" };
    const request = { method: "PUT", path: "/a?b=c", body: "é\n", headers, status: 404 };
    const { commands } = await loadWith(100, "http2", port, request);
    expect(seen).toEqual(Array(121).fill(["PUT", "/a?b=c", "shop.test", headers.Authorization, "é\n"]));
    expect(commands.flat().join()).not.toContain("Bearer");
  });

  test("its figure is the rate that h2load printed", async () => {
    const client = await connect(
      "http2",
      serveHttp2((stream) => reply(stream)),
    );
    await client.warmUp(0.1);
    const { values } = await client.measure(0.1);
    expect((await client.finish()).output).toContain(`${values.requests_per_second.toFixed(2)} req/s`);
  });

  test.each([
    ["is an error", {}, (stream) => reply(stream, 500), /1 of 100 replies had a status of 400 or above/],
    [
      "has another status",
      { status: 200 },
      (stream) => reply(stream, 201),
      /1 of 100 .* other than 200, such as 201/,
    ],
    ["is cut short", {}, (stream) => reply(stream, 200, "r"), /5 bytes, but those under load had 4.96/],
    ["is reset", {}, (stream) => stream.close(2), /1 of 100 requests met a closed stream/],
    [
      "ends its connection",
      {},
      (stream) => stream.session.destroy(),
      /closed stream or connection.*keepalive_requests/,
    ],
  ])("there is no figure if one reply %s", async (_, settings, misbehave, words) => {
    const port = serveHttp2((stream, { number }) =>
      number === UNDER_LOAD ? misbehave(stream) : reply(stream),
    );
    await expect(loadWith(100, "http2", port, settings)).rejects.toThrow(words);
  });
});

describe("grpc", () => {
  test("calls the method with the message", async () => {
    const seen = new Set();
    const port = serveHttp2((stream, { headers, body }) => {
      seen.add(
        `${headers[":method"]} ${headers[":path"]} ${headers["content-type"]} ${headers.te} ${body.toString("hex")}`,
      );
      endCall(stream, 0, "paid");
    });
    const { warnings } = await loadWith(100, "grpc", port, { path: "/shop.Till/Pay", message: "CgL/AA==" });
    expect([...seen]).toEqual(["POST /shop.Till/Pay application/grpc trailers 00000000040a02ff00"]);
    expect(warnings).toEqual([]);
  });

  test.each([
    ["at once", (stream) => refuseCall(stream, 8), /1 of 100 calls failed.* 8 \(RESOURCE_EXHAUSTED\)/],
    ["in its trailers", (stream) => endCall(stream, 13), /1 of 100 calls failed.* 13 \(INTERNAL\)/],
    ["after its whole message", (stream) => endCall(stream, 15, "paid"), /1 of 100 calls failed.* 15 /],
    [
      "with no status",
      (stream) => stream.respond({ ":status": 200 }, { endStream: true }),
      /1 of 100 calls ended with no grpc-status/,
    ],
  ])("there is no figure if one call fails %s", async (_, fail, words) => {
    const port = serveHttp2((stream, { number }) =>
      number === UNDER_LOAD ? fail(stream) : endCall(stream, 0, "paid"),
    );
    await expect(loadWith(100, "grpc", port)).rejects.toThrow(words);
  });

  test("replies may vary in size, and the result says what was then checked", async () => {
    const port = serveHttp2((stream, { number }) => endCall(stream, 0, `1 of ${number}`));
    const { warnings } = await loadWith(100, "grpc", port, { expect: "1" });
    expect(warnings).toEqual([expect.stringContaining("vary in size")]);
  });

  test("a call that fails after its message is no answer", async () => {
    const port = serveHttp2((stream) => endCall(stream, 15, "half"));
    await expect(connect("grpc", port)).rejects.toThrow(/15 \(DATA_LOSS\)/);
  });
});

describe("memcached", () => {
  test("sends nine gets to each set", async () => {
    expect((await loadWith(2000, "memcached", startMemcached())).output).toMatch(
      /cmd_get: 1800\ncmd_set: 200\n/,
    );
  });

  /** A cache whose reply to one command of the load is `changed`. */
  function faultyCache(verb, changed) {
    const items = new Map();
    let count = 0;
    const serve = (socket) => {
      let pending = "";
      socket.setEncoding("latin1").on("data", (chunk) => {
        pending += chunk;
        for (;;) {
          const [command, setKey, value, getKey] =
            /^(?:set ([^ ]+) [\d ]+\r\n(.*)|get ([^\r]+))\r\n/.exec(pending) ?? [];
          if (!command) return;
          pending = pending.slice(command.length);
          if (setKey) items.set(setKey, value);
          const item = items.get(getKey);
          const right = setKey ? "STORED\r\n" : `VALUE ${getKey} 0 ${item.length}\r\n${item}\r\nEND\r\n`;
          const reply = command.startsWith(verb) && ++count === 5 ? changed(right) : right;
          if (reply) socket.write(reply, "latin1");
          else socket.destroy();
        }
      });
    };
    return listen(createServer(serve));
  }

  test.each([
    ["set", "is refused", () => "SERVER_ERROR out of memory\r\n", /SERVER_ERROR out of memory/],
    ["set", "gets nonsense", () => "what\r\n", /sets were not stored/],
    ["get", "misses", () => "END\r\n", /1 of 180 gets did not find/],
    ["get", "is wrong", (right) => right.replace(/.\r\nEND/, "?\r\nEND"), /1 of 180 gets had another value/],
    ["get", "breaks its connection", () => undefined, /connections broke/],
  ])("there is no figure if one %s %s", async (verb, _, changed, words) => {
    await expect(loadWith(200, "memcached", faultyCache(verb, changed))).rejects.toThrow(words);
  });
});

describe("postgres", () => {
  test("logs in as the official image's variables say, makes its tables, and audits them", async () => {
    const env = { POSTGRES_USER: "shop keeper", POSTGRES_PASSWORD: "it's a $ecret", POSTGRES_DB: "postgres" };
    const port = await startPostgres(env.POSTGRES_USER, env.POSTGRES_PASSWORD);
    const attempt = (changes) => connect("postgres", port, {}, { ...env, ...changes });
    await expect(attempt({ POSTGRES_PASSWORD: "wrong" })).rejects.toThrow(
      /password authentication failed.*--env/,
    );
    // A name is never read as a place to connect to.
    await expect(attempt({ POSTGRES_DB: "dbname=postgres" })).rejects.toThrow(
      /"dbname=postgres" does not exist/,
    );

    const client = await loadWith(20, "postgres", port, {}, env);
    expect(client.answers).toMatchObject([
      { text: "100000 accounts, whose sum differs from the history's by 0" },
    ]);
    expect(client.commands.flat().join()).not.toContain("$ecret");

    const psql = [requireTool("psql"), "-X", "-h", "127.0.0.1", "-p", `${port}`, "-c"];
    const change = (sql) => runChecked([...psql, sql], { env: loginOf(env) });
    await change("update pgbench_accounts set abalance = abalance + 1 where aid = 1");
    await expect(client.finish()).rejects.toThrow(/do not add up/);

    // The tables are there now, and are used as they are.
    const again = await attempt();
    expect(again.commands.flat()).not.toContain("--initialize");
    await change("create rule lose as on insert to pgbench_history do instead nothing");
    await again.perform(20);
    await expect(again.finish()).rejects.toThrow(/20 transactions were committed, but the history gained 0/);
    await change("alter table pgbench_accounts add check (abalance = 0) not valid");
    await expect(again.perform(20)).rejects.toThrow(/violates check constraint/);
  });

  test.each([
    [{}, ["postgres", "", "postgres"]],
    [{ POSTGRES_USER: "app", POSTGRES_PASSWORD: "word" }, ["app", "word", "app"]],
    [{ POSTGRES_USER: "app", PGUSER: "reader", PGPASSWORD: "own" }, ["reader", "own", "app"]],
  ])("the login for %j", (env, login) => {
    const { PGUSER, PGPASSWORD, PGDATABASE } = loginOf(env);
    expect([PGUSER, PGPASSWORD, PGDATABASE]).toEqual(login);
  });

  test("transactions that failed give no figure, though pgbench exits with 0", () => {
    const stdout =
      "number of transactions actually processed: 17/20\ntps = 85.1 (without initial connection time)\n";
    expect(readPgbench({ exitCode: 0, stdout, stderr: "" }, 20)).toBe("3 of 20 transactions failed");
  });
});

describe("settings", () => {
  const prepared = (settings) =>
    prepareSettings(RunSettings.parse(settings), { manifest: { variant: "network" } });

  test.each([
    [{ protocol: "postgres" }, "postgres"],
    [{ protocol: "redis" }, "redis"],
    [{ protocol: "memcached", suite: "memory" }, "memory"],
    [{ message: "CgA=" }, "grpc"],
  ])("%j takes the %s suite", (settings, suite) => expect(prepared(settings).suite).toBe(suite));

  test.each([
    [{ protocol: "postgres", suite: "http" }, /speaks PostgreSQL's protocol.*Use the postgres/],
    [{ suite: "http2", path: "/{{seq}}" }, /one fixed request/],
    [{ suite: "grpc", body: "{}" }, /--message/],
    [{ message: '{"name": "x"}' }, /base64/],
  ])("%j is refused", (settings, words) => expect(() => prepared(settings)).toThrow(words));
});
