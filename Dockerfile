# One image for every part of the service but Grafana. docs/operations.md says how docker-compose.yml uses it.

FROM --platform=linux/amd64 node:24-bookworm-slim AS package
# `source` compiles this checkout. `tarball` takes what `npm pack` has left in it. The choice is not made by stages,
# because Compose without buildx would build both.
ARG PACKAGE=source
WORKDIR /source
COPY . .
RUN mkdir /package && case "$PACKAGE" in \
      source) apt-get update && apt-get install -y --no-install-recommends ca-certificates curl git xz-utils \
        && npm pack --pack-destination /package ;; \
      tarball) cp unikiln-*.tgz /package ;; \
      *) echo "UNIKILN_PACKAGE is \"$PACKAGE\". Set it to source or tarball." && false ;; \
    esac

# Another Debian release would bring another PostgreSQL, which cannot open the volume of this one.
FROM --platform=linux/amd64 node:24-bookworm-slim
ENV XDG_CACHE_HOME=/opt/cache
COPY --from=package /package /package
# Set-uid root, newuidmap would need SYS_ADMIN. With file capabilities it needs only its own.
RUN npm install --global --prefix /usr/local --no-audit --no-fund --cache /package/cache /package/*.tgz \
    && node /usr/local/lib/node_modules/unikiln/scripts/setup.mjs \
    && apt-get update && apt-get install -y --no-install-recommends ca-certificates libcap2-bin \
    && chmod -R a+rX /opt/cache \
    && find /usr -xdev -type f -perm /6000 -exec chmod ug-s {} + \
    && setcap cap_setuid=ep /usr/bin/newuidmap cap_setgid=ep /usr/bin/newgidmap \
    && rm -rf /package /var/lib/apt/lists/* /var/lib/postgresql/*
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 7070 --no-create-home --home-dir /data unikiln \
    && install -d -o unikiln -g unikiln /data /secrets /secrets/api /secrets/postgres /secrets/redis \
       /secrets/grafana /secrets/builder /secrets/runner
COPY deploy/bin/ /usr/local/bin/
ENV UNIKILN_HOME=/data UNIKILN_BUILD_CACHE=/data/build-cache HOME=/data
USER unikiln
CMD ["unikiln", "--help"]
