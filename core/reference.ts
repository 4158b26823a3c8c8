/** As the distribution specification has it: [REGISTRY/]NAME[:TAG][@DIGEST]. */
export const IMAGE_REFERENCE: RegExp =
  /^(?=.{1,400}$)(?!(?:dir|oci|oci-archive|docker-archive|docker-daemon|containers-storage|tarball|ostree|sif):)([A-Za-z0-9][A-Za-z0-9.-]*(:\d{1,5})?\/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?$/;

/** A reference with Docker's defaults filled in. */
export interface Reference {
  registry: string;
  repository: string;
  /** `:TAG` or `@DIGEST`. */
  version: string;
}

const COMPONENT = /^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*$/;

/** As in Docker, a first component is a registry only if it cannot be a name on Docker Hub. */
export function namesRegistry(text: string): boolean {
  return /^(?:[^/]*[.:][^/]*|localhost)\//.test(text) && IMAGE_REFERENCE.test(text);
}

/** `undefined` if the text is no reference. A digest overrules a tag. */
export function parseReference(text: string): Reference | undefined {
  if (!IMAGE_REFERENCE.test(text)) return undefined;
  const [, name = "", tag = ":latest", digest] = /^(.*?)(:[^:/@]+)?(@.*)?$/.exec(text) ?? [];
  const components = name.split("/");
  const host = namesRegistry(text) ? (components.shift() as string) : "docker.io";
  const registry = host === "index.docker.io" ? "docker.io" : host;
  if (!components.every((component) => COMPONENT.test(component))) return undefined;
  if (registry === "docker.io" && components.length === 1) components.unshift("library");
  return { registry, repository: components.join("/"), version: digest ?? tag };
}

export function fullName({ registry, repository, version }: Reference): string {
  return `${registry}/${repository}${version}`;
}
