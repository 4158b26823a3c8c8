import { afterEach, expect, test, vi } from "vitest";
import { HYPERVISORS } from "./index.ts";
import { offeredHypervisors, requireHypervisor } from "./offer.ts";

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

test("a hypervisor with no confinement is neither offered nor run until the operator consents", async () => {
  vi.stubEnv("UNIKILN_ACCELERATOR", "tcg");
  // As in Xen's control domain.
  vi.spyOn(HYPERVISORS["xen-pvh"], "lacks").mockResolvedValue(undefined);
  await expect(requireHypervisor("xen-pvh")).rejects.toThrow(/UNIKILN_RUN_UNCONFINED=1/);
  expect(await offeredHypervisors()).not.toContain("xen-pvh");
  vi.stubEnv("UNIKILN_RUN_UNCONFINED", "1");
  expect(await offeredHypervisors()).toContain("xen-pvh");
});

test("a count is emulated even where KVM works", async () => {
  vi.stubEnv("UNIKILN_ACCELERATOR", "kvm");
  expect(await requireHypervisor("qemu-microvm")).toMatchObject({ accelerator: "kvm" });
  expect(await requireHypervisor("qemu-microvm", { counted: true })).toMatchObject({ accelerator: "tcg" });
});
