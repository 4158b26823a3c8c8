/** The `firewall` suite on the image's own rules and addresses, beside the same router with no rules. */
import { invalidConfig, UnikilnError } from "../../core/errors.ts";
import type { Manifest } from "../../core/image.ts";
import { type Attachment, rewire } from "../../formats/firewall/rewire.ts";
import type { Guest } from "../guest/guest.ts";
import { FAR_NETWORK, NETWORK } from "../machine.ts";
import type { Workload } from "../suites/suite.ts";
import { type End, openPath, type Path } from "./ends.ts";
import { stream } from "./traffic.ts";

function dotted(address: number): string {
  return [24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join(".");
}

/** The host is the network's first or second, whichever the router is not. */
function endOf({ address, bits }: Attachment): End {
  const first = address - (address % 2 ** (32 - bits)) + 1;
  return { host: dotted(address === first ? first + 1 : first), guest: dotted(address), prefixBits: bits };
}

export interface OwnRules {
  manifest(own: Manifest): Partial<Manifest>;
  /** For a guest that was booted with that manifest. */
  reach(guest: Guest, workload: Workload): Promise<Path>;
}

export function ownRules(through: readonly string[], version: "filtered" | "unfiltered"): OwnRules {
  let ends: End[] = [];
  return {
    manifest({ firewall = "" }) {
      const rewired = rewire(firewall, through, [NETWORK.mac, FAR_NETWORK.mac]);
      ends = rewired.attachments.map(endOf);
      return { firewall: rewired[version] };
    },
    async reach(guest, { settings, generatorCpus }) {
      await guest.started();
      const path = await openPath(guest, ends[0], ends[1], settings.port);
      await stream(guest, path, generatorCpus, ["--bytes", "1M"]).catch((cause: unknown) => {
        if (!(cause instanceof UnikilnError) || cause.code !== "bad_response") throw cause;
        throw invalidConfig(
          `Nothing passed from ${ends[0]?.host} on ${through[0]} to port ${path.port} of ${path.host} on ${through[1]}. ` +
            "Choose interfaces, and a --port, for which the rules let TCP and UDP through.",
        );
      });
      return path;
    },
  };
}
