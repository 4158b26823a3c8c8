import { expect, test } from "vitest";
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
}`;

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
      (await guest.connect(80)).on("error", () => {}).end("q");
      await guest.ended(60);
      expect(guest.console.text()).toMatch(
        /Rule at line 6: [1-9]\d* packets.*\n.*Rule at line 7: [1-9]\d* packets/,
      );
    },
    await imageOf(await program("server"), { settings: { rules } }),
  );
});
