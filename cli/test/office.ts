/**
 * Two machines on one cable, as network namespaces with no other link: the host that runs `unikiln`, and one far away,
 * which is also its name server. So a guest's way out leads nowhere else.
 */
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll } from "vitest";
import { type Command, runChecked, runChild } from "../../host/child.ts";
import { Namespace } from "../../host/namespace.ts";
import { requireTool } from "../../host/tools.ts";
import { type Closable, type Service, startService } from "../../runner/companions/service.ts";
import { folder } from "../../runner/test/fixtures.ts";

export const [NEAR, FAR] = ["192.0.2.1", "192.0.2.2"];

type Place = "host" | "far";

export async function startOffice() {
  const host = await Namespace.create();
  const places = { host, far: await Namespace.create(undefined, host) };
  const opened: Closable[] = Object.values(places);
  afterAll(async () => {
    for (const resource of opened.reverse()) await resource.close();
  });

  const ip = (place: Place, ...lines: string[]) =>
    runChecked(places[place].enter([requireTool("ip"), "-batch", "-"]), { input: lines.join("\n") });
  await ip("host", `link add eth0 type veth peer eth0 netns ${places.far.pid}`);
  await ip("host", `address add ${NEAR}/24 dev eth0`, "link set eth0 up");
  await ip("far", `address add ${FAR}/24 dev eth0`, "link set eth0 up");

  const provide = async (place: Place, service: Service) =>
    void opened.push(await startService(service, places[place], {}));
  const serve = (place: Place, command: Command, ready: RegExp) =>
    provide(place, { name: "A server", command, ready });
  const names = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--address=/#/"];
  await serve("far", [requireTool("dnsmasq"), ...names, `--host-record=db.example.test,${FAR}`], /started/);

  const resolver = join(mkdtempSync(join(folder, "office-")), "resolv.conf");
  writeFileSync(resolver, `nameserver ${FAR}\n`);
  const withResolver = ["sh", "-c", 'mount --bind "$0" /etc/resolv.conf && exec "$@"', resolver];
  const run = async (place: Place, command: Command): Promise<string> =>
    (await runChild(places[place].enter(command), { timeoutMs: 60_000 })).stdout;
  return {
    provide,
    serve,
    run,
    /** The reply's body, or nothing. */
    get: (place: Place, url: string) => run(place, ["curl", "--silent", "--noproxy", "*", url]),
    onHost: (command: Command): Command => host.enter(["unshare", "--mount", ...withResolver, ...command]),
  };
}
