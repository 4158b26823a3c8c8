// Linux ignores a setting that it does not know, and overrides some that it does. So these are read back from a guest.
import { expect, test } from "vitest";
import { requireTool } from "../../host/tools.ts";
import { runImage } from "../index.ts";
import { imageOf } from "../test/fixtures.ts";

const BUSYBOX = "/bin/busybox";
const SCRIPT = `
$0 cat /sys/kernel/mm/transparent_hugepage/enabled /proc/sys/net/ipv4/tcp_congestion_control
echo "napi_tx $($0 cat /sys/module/virtio_net/parameters/napi_tx)"
test -e /proc/pressure || echo no pressure accounting
$0 dmesg | $0 grep -o 'Freeing SMP alternatives'`;

test("the baseline's tuning takes effect at the default memory", async () => {
  const image = await imageOf(
    { path: requireTool("busybox") },
    { programPath: BUSYBOX, args: ["sh", "-c", SCRIPT, BUSYBOX] },
  );
  const { console } = await runImage({ image, target: "linux", timeoutSeconds: 60 });
  expect(console).toBe(
    "[always] madvise never\nreno\nnapi_tx N\nno pressure accounting\nFreeing SMP alternatives\n",
  );
});
