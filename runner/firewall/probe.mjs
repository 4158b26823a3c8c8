// Tries one TCP flow through a router, and prints `passed` or `blocked`, or `broken` if even an allowed flow fails.
// Arguments: the far host, the flow's port, and optionally its source address.
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const [host, port, localAddress] = process.argv.slice(2);
const ALLOWED_PORT = 9;
const HEAD_START_MS = 20;

/** @param {"passed" | "blocked" | "broken"} outcome */
function finish(outcome) {
  console.log(outcome);
  process.exit(0);
}

/**
 * Nothing listens at the far end, so a flow that gets there is refused. One that is dropped never settles.
 * @param {import("node:net").TcpNetConnectOpts} flow
 * @returns {Promise<string | undefined>} The error's code.
 */
function attempt(flow) {
  return new Promise((resolve) => {
    connect({ host, ...flow }).on("error", (/** @type {NodeJS.ErrnoException} */ { code }) => resolve(code));
  });
}

async function requireAllowedFlow() {
  if ((await attempt({ port: ALLOWED_PORT })) !== "ECONNREFUSED") finish("broken");
}

await requireAllowedFlow();
void attempt({ port: Number(port), localAddress }).then(() => finish("passed"));
await sleep(HEAD_START_MS);
// Later flows that get through show that this one has had its chance.
await requireAllowedFlow();
await requireAllowedFlow();
finish("blocked");
