const COLOURED = ["unikernel", "linux", "linux-tuned", "linux-twin", "native", "container"];
/** Routers never meet the targets whose colours they take. */
const ROUTERS = new Map([
  ["linux-iptables", "linux"],
  ["linux-ipset", "linux-tuned"],
  ["linux-nftables", "container"],
  ["linux-nftables-sets", "native"],
]);

/** A target's colour, in charts and beside its name. The theme defines it for light and dark. */
export function targetColour(target: string): string {
  return `var(--target-${COLOURED.includes(target) ? target : (ROUTERS.get(target) ?? "other")})`;
}
