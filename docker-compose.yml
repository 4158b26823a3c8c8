# The whole service on one Docker host. docs/operations.md has the commands and the settings.
name: unikiln

x-part: &part
  image: unikiln:local
  platform: linux/amd64
  pull_policy: never
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  logging: { driver: local }

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 5
  start_period: 2m

x-worker: &worker
  <<: *part
  env_file: [{ path: workers.env, required: false }]
  # See deploy/bin/unikiln-worker. Docker's own profiles forbid the user namespaces that confine builds and guests.
  user: root
  cap_add: [MKNOD, SETUID, SETGID, KILL]
  tmpfs: []
  stop_grace_period: 30s
  healthcheck:
    <<: *health
    test: [CMD, unikiln-worker-health]
  depends_on:
    enrol: { condition: service_completed_successfully }

# These run only when they are named, as in `docker compose run --rm -T backup >FILE.tar`.
x-tool: &tool
  <<: *part
  profiles: [tools]
  restart: "no"
  env_file: [{ path: api.env, required: false }]
  environment:
    UNIKILN_DATABASE_URL_FILE: /secrets/api/database-url
    UNIKILN_SERVICE_KEY_FILE: /secrets/api/service-key
  # The second is the way to S3.
  networks: [database, front]
  # A backup passes through /tmp, which is a volume here, and through standard output, which must not be logged.
  tmpfs: []
  logging: { driver: none }
  depends_on:
    postgres: { condition: service_healthy }

services:
  secrets:
    <<: *part
    build:
      context: .
      args: { PACKAGE: "${UNIKILN_PACKAGE:-source}" }
    command: [unikiln-secrets]
    restart: "no"
    network_mode: none
    volumes:
      - api-secrets:/secrets/api
      - postgres-secrets:/secrets/postgres
      - redis-secrets:/secrets/redis
      - grafana-secrets:/secrets/grafana

  postgres:
    <<: *part
    command: [unikiln-postgres]
    stop_signal: SIGINT
    shm_size: 256m
    networks: [database]
    volumes: ["postgres:/data", "postgres-secrets:/secrets/postgres:ro"]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host=127.0.0.1, --quiet]
    depends_on:
      secrets: { condition: service_completed_successfully }

  redis:
    <<: *part
    command: [unikiln-redis]
    networks: [jobs]
    volumes: ["redis-secrets:/secrets/redis:ro"]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/redis/password) redis-cli ping | grep -q PONG"]
    depends_on:
      secrets: { condition: service_completed_successfully }

  web:
    <<: *part
    command: [unikiln, web, --host, 0.0.0.0]
    networks: [pages]
    healthcheck:
      <<: *health
      test: [CMD, busybox, wget, -qO, /dev/null, "http://127.0.0.1:7071/icon.svg"]
    depends_on:
      secrets: { condition: service_completed_successfully }

  api:
    <<: *part
    env_file: [{ path: api.env, required: false }]
    command: [unikiln-api]
    ports: ["${UNIKILN_LISTEN:-127.0.0.1:7070}:7070"]
    networks: [front, database, jobs, pages]
    environment:
      UNIKILN_DATABASE_URL_FILE: /secrets/api/database-url
      UNIKILN_SERVICE_KEY_FILE: /secrets/api/service-key
      UNIKILN_REDIS_FILE: /secrets/redis/url
      UNIKILN_PAGES_URL: http://web:7071
      UNIKILN_LISTEN: ${UNIKILN_LISTEN:-127.0.0.1:7070}
    volumes: ["blobs:/data", "api-secrets:/secrets/api:ro", "redis-secrets:/secrets/redis:ro"]
    healthcheck:
      <<: *health
      test: [CMD, busybox, wget, -qO, /dev/null, "http://127.0.0.1:7070/healthz"]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
      web: { condition: service_healthy }

  # Both workers name one machine, so no build shares it with a run.
  enrol:
    <<: *part
    command:
      - sh
      - -ec
      - for name in builder runner; do unikiln admin enrol $$name --machine compose --key-file /secrets/$$name/key; done
    restart: "no"
    networks: [database]
    environment:
      UNIKILN_DATABASE_URL_FILE: /secrets/api/database-url
    volumes: ["api-secrets:/secrets/api:ro", "builder-key:/secrets/builder", "runner-key:/secrets/runner"]
    depends_on:
      api: { condition: service_healthy }

  builder:
    <<: *worker
    command: [unikiln-worker, builder]
    # A build mounts a /proc of its own, and newuidmap gains SETUID as it starts.
    security_opt:
      - seccomp=unconfined
      - apparmor=${UNIKILN_APPARMOR_PROFILE:-unconfined}
      - systempaths=unconfined
    device_cgroup_rules: ["c 10:200 rwm"]
    networks: [jobs, uplink]
    environment:
      UNIKILN_SERVER: http://api:7070
      UNIKILN_WORKER_KEY_FILE: /secrets/builder/key
      UNIKILN_REDIS_FILE: /secrets/redis/url
    # The first two have no names, so that each replica has its own.
    volumes: [/data, /tmp, "builder-key:/secrets/builder:ro", "redis-secrets:/secrets/redis:ro"]

  runner:
    <<: *worker
    command: [unikiln-worker, runner]
    security_opt:
      - seccomp=unconfined
      - apparmor=${UNIKILN_APPARMOR_PROFILE:-unconfined}
      - no-new-privileges
    device_cgroup_rules: ["c 10:200 rwm", "c 10:232 rwm", "c 10:238 rwm"]
    networks: [jobs]
    environment:
      UNIKILN_SERVER: http://api:7070
      UNIKILN_WORKER_KEY_FILE: /secrets/runner/key
      UNIKILN_VHOST: ${UNIKILN_VHOST:-}
      UNIKILN_REDIS_FILE: /secrets/redis/url
    volumes: [/data, /tmp, "runner-key:/secrets/runner:ro", "redis-secrets:/secrets/redis:ro"]

  backup:
    <<: *tool
    command: [unikiln-backup]
    volumes: [/tmp, "blobs:/data", "api-secrets:/secrets/api:ro"]

  restore:
    <<: *tool
    command: [unikiln-restore]
    volumes: [/tmp, "blobs:/data", "api-secrets:/secrets/api"]

  grafana:
    image: grafana/grafana:12.0.2
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    ports: ["${UNIKILN_GRAFANA_LISTEN:-127.0.0.1:3000}:3000"]
    networks: [front, database]
    entrypoint:
      - sh
      - -ec
      - |
        export UNIKILN_GRAFANA_PASSWORD="$$(cat /secrets/grafana/admin-password)"
        export UNIKILN_POSTGRES_PASSWORD="$$(cat /secrets/grafana/database-password)"
        exec /run.sh
    environment:
      GF_SERVER_HTTP_ADDR: 0.0.0.0
      UNIKILN_POSTGRES: postgres:5432
      UNIKILN_DASHBOARDS: /etc/grafana/dashboards
    volumes:
      - grafana:/var/lib/grafana
      - grafana-secrets:/secrets/grafana:ro
      - ./grafana/grafana.ini:/etc/grafana/grafana.ini:ro
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:3000/api/health"]
    depends_on:
      api: { condition: service_healthy }

# Only the API and its tools, Grafana and the builders have a way out.
networks:
  front:
  uplink:
  database: { internal: true }
  jobs: { internal: true }
  pages: { internal: true }

volumes:
  postgres:
  blobs:
  grafana:
  api-secrets:
  postgres-secrets:
  redis-secrets:
  grafana-secrets:
  builder-key:
  runner-key:
