/** As the distribution specification has it: [REGISTRY/]NAME[:TAG][@DIGEST]. */
export const IMAGE_REFERENCE: RegExp =
  /^(?=.{1,400}$)(?!(?:dir|oci|oci-archive|docker-archive|docker-daemon|containers-storage|tarball|ostree|sif):)([A-Za-z0-9][A-Za-z0-9.-]*(:\d{1,5})?\/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?$/;
