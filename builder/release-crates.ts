// The crates in each kernel of version 0.1.0, whose images do not record them. They are from `cargo tree` at commit
// 5e641bb, and never change.

import type { KernelVariant } from "../core/image.ts";

const list = (text: string): string[] => text.split(/,\s+/);

const EVERY = list(
  "allocator-api2 0.4.0, cfg-if 1.0.5, hashbrown 0.17.2, linux-raw-sys 0.12.1, lock_api 0.4.14, scopeguard 1.2.0, talc 5.2.0",
);
const PROGRAM = list(
  "chacha20 0.10.2, cpufeatures 0.3.2, memchr 2.8.4, object 0.41.1, rand_core 0.10.1, slab 0.4.12, zerocopy 0.8.66",
);
const NETWORK =
  list(`bitflags 1.3.2, bitflags 2.13.2, byteorder 1.5.1, hash32 0.3.1, heapless 0.9.4, managed 0.8.0,
  siphasher 1.0.5, smoltcp 0.14.0, stable_deref_trait 1.2.1`);
const FIREWALL = ["base64ct 1.8.3"];

export const FIRST_RELEASE_CRATES: Partial<Record<KernelVariant, string[]>> = {
  minimal: [...EVERY, ...PROGRAM],
  network: [...EVERY, ...PROGRAM, ...NETWORK],
  full: [...EVERY, ...PROGRAM, ...NETWORK, ...FIREWALL],
  router: [...EVERY, ...NETWORK, ...FIREWALL],
};
