import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { upgradeRules } from "../../../formats/firewall/upgrade.ts";
import { boot, withGuest, withRig } from "../../../runner/boot.ts";
import type { Guest } from "../../../runner/guest/guest.ts";
import { imageOf } from "../compile.ts";
import { ask, LINK_LOCAL, program, runBeside, withServer } from "../network/serving.ts";

const rules = `table inet guard {
  chain input {
    type filter hook input priority 0; policy drop;
    ct state established,related accept
    icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept
    ip6 saddr fe80::/10 tcp dport 80 counter reject with tcp reset
    ip saddr 10.0.2.2 tcp dport 80 ct state new counter accept
  }
  chain redirects {
    type nat hook prerouting priority dstnat
    fib daddr type local tcp dport 8080 redirect to :80
  }
  chain output {
    type filter hook output priority 0; policy drop;
    ct state established,related accept
    meta l4proto ipv6-icmp accept
    tcp dport 80 log prefix "stopped " reject with icmp host-unreachable
  }
}`;

/** Version 0.1.0 compiled it. Input is dropped, but for established flows and, counted, new ones to port 80. */
const RELEASED_RULES =
  "fwAAAIMAAACEAAAAAQAAAIUAAACHAAAAiAAAAAEAAAAAAAAAAQAAAAAAAAABAAAABwAAAAsAAAABAAAAAAABAAAAAQAAAAEAAAABAAMAAQAAAAMAAAADAAAAAwAAAAMAAAADAAAAAwAAAAMAAAADAAAAAwAAAAMAFQAAABcAAAAVAAAACgAAAAMAAAAAAAIAAAACAAAAAgAAAAIAAAACAAAAAgAAAAIAAAACAAAAAgAAAAIAAAACAAAAAgAAAAIAAAACAAAAAgAaAAAAFQAAAAYAAAAHAAAAAAADAAAAAwAAAAMAAAADAAAAAwAAAAMAAAADAAAAAwAAAAMAAAADAAAAAwAAAAMAAAADAAAAAwAAAAMAFQAAAEIAAAAVAAAABAAAAMEAAAAAAAMAAAADAAAAAwAAAAMAAAADAAAAAwAAAAMAAAADAAAAAwAAAAMAAAADAAAAAwAAAAMAAAADAAAAAwAVAAAAaAAAABUAAAABAAAAkAAAAAEAAAAAAAAAAAAAAAQAAABcAAAAAAAAAAEAAABhAAAAAQAAAF4AAAAAAAAAAwAAAAcAAAAAAAMAAAADAAAAAwAAAAMAAAADAAAAAwAAAAMAAAADAAAAAwAAAAMAAAADAAAAAwAAAAMAAAADAAAAAwDJAAAAzQAAANEAAAABAAAA0gAAAAEAAAB9AAAAEAAAAAIAAAAAAAAAAAAAAAEAAAABAAAAAAAAAAAAAAA=";

test("a program's image lets in only what its rules accept, and counts it", async () => {
  await withServer(
    async (guest) => {
      await ask(guest, "b", [3, 1]);
      const refused = await guest.run([await program("client"), LINK_LOCAL, "p", "1", "1"], {
        timeoutMs: 60_000,
      });
      expect(refused).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("Connection refused") });
      // Without rules, the stack would refuse it.
      await expect(guest.connect(81, 500)).rejects.toThrow("ETIMEDOUT");
      await runBeside(guest, [await program("malformed"), "tap0", "4", "3000"]);
      await ask(guest, "p");
      expect(await text((await guest.connect(8080)).end("p"))).toBe("pong");
      (await guest.connect(80)).on("error", () => {}).end("q");
      await guest.ended(60);
      expect(guest.console.text()).toMatch(
        /Rule at line 6: [1-9]\d* packets.*\n.*Rule at line 7: [1-9]\d* packets/,
      );
    },
    await imageOf(await program("server"), { settings: { rules } }),
  );
});

test("a program hears that an output rule has rejected its connection", async () => {
  const image = await imageOf(await program("client"), {
    settings: { rules, args: ["10.0.2.2", "p", "1", "1"] },
  });
  await withGuest({ image, memoryMib: 160 }, async (guest) => {
    await guest.ended(60);
    expect(guest.console.text()).toMatch(/stopped IN= OUT=eth0 SRC=10.0.2.15 DST=10.0.2.2 .* DPT=80 SYN/);
    expect(guest.console.text()).toContain("Host is unreachable");
  });
});

test("rules that the first release compiled run on today's kernel", async () => {
  const image = await imageOf(await program("server"), { settings: { rules } });
  const manifest = () => ({ firewall: upgradeRules(RELEASED_RULES) });
  const check = async (guest: Guest): Promise<void> => {
    await guest.until(() => guest.console.reports.find(({ event }) => event === "listen"), 90_000);
    await ask(guest, "p");
    await expect(guest.connect(81, 500)).rejects.toThrow("ETIMEDOUT");
    (await guest.connect(80)).on("error", () => {}).end("q");
    await guest.ended(60);
    expect(guest.console.text()).toContain("Rule at line 1: 2 packets");
  };
  await withRig({ image, memoryMib: 160 }, (rig) => boot(rig, "unikernel", { manifest }, check));
});
