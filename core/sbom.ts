/** An image's software bill of materials, in CycloneDX. Only the fields that Unikiln itself reads are named. */
import { z } from "zod";

export const SBOM_TYPE = "application/vnd.cyclonedx+json";
/** A larger one is not kept by the service. */
export const MAX_SBOM_LENGTH = 8 * 2 ** 20;

export const Component = z.looseObject({
  name: z.string(),
  version: z.string().optional(),
  purl: z.string().optional(),
  properties: z.array(z.object({ name: z.string(), value: z.string() })).optional(),
});
export type Component = z.infer<typeof Component>;

export const Sbom = z.looseObject({ bomFormat: z.literal("CycloneDX"), components: z.array(Component) });
export type Sbom = z.infer<typeof Sbom>;

/** Whether it is a part of the kernel, and not of the files. */
export function isInKernel({ properties = [] }: Component): boolean {
  return properties.some(({ name, value }) => name === "unikiln:part" && value === "kernel");
}
