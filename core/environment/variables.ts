/**
 * Every environment variable that Unikiln reads. An entry here is all that a new one needs: its parsing, its
 * error message, its check at start-up and its row in docs/environment.md follow from it.
 */
import { MAX_IMAGE_BYTES } from "../image.ts";
import {
  addressRanges,
  type Kind,
  oneOf,
  onOrOff,
  onUnlessZero,
  openings,
  origin,
  registry,
  size,
  text,
  verbatim,
  wholeNumber,
} from "./kinds.ts";

/**
 * What a process does, which decides the variables that it checks as it starts. One process may have several
 * roles: `unikiln bench` is a builder and a runner. A `worker` takes its jobs from a service.
 */
export type Role = "api" | "builder" | "runner" | "worker" | "submit" | "setup";

export interface Variable {
  kind: Kind<unknown>;
  /** Markdown, for docs/environment.md. */
  help: string;
  /** Written as the operator would write it. */
  default?: string;
  /** No message shows its value, and NAME_FILE may name a file that holds it. */
  secret?: true;
  /** Roles that read it besides those of its section. */
  alsoReadBy?: readonly Role[];
}

interface Section {
  readBy: readonly Role[] | "all";
  variables: Record<string, Variable>;
}

/** Each section is a table in docs/environment.md. */
export const SECTIONS = {
  general: {
    readBy: "all",
    variables: {
      UNIKILN_HOME: {
        kind: verbatim,
        help: "The folder that holds the service's state. By default, `~/.local/share/unikiln`.",
      },
      UNIKILN_DEBUG: { kind: onUnlessZero, default: "0", help: "With `1`, errors come with their stack." },
    },
  },

  service: {
    readBy: ["api"],
    variables: {
      UNIKILN_PUBLIC_URL: {
        kind: origin("https://unikiln.example.com"),
        help: "The address at which users reach the service. With `https`, cookies are marked secure.",
      },
      UNIKILN_TRUSTED_PROXIES: {
        kind: addressRanges,
        help: "The addresses or ranges of your proxies, whose `X-Forwarded-For` is believed. By default, loopback's is believed if `UNIKILN_PUBLIC_URL` is set, and otherwise nobody's.",
      },
      UNIKILN_GITHUB_CLIENT_ID: {
        kind: text("the id of a GitHub OAuth app"),
        help: "A GitHub OAuth app, for signing in with GitHub. Its callback is `/api/v1/account/auth/callback/github`. It needs `UNIKILN_PUBLIC_URL`.",
      },
      UNIKILN_GITHUB_CLIENT_SECRET: {
        kind: text("the secret of a GitHub OAuth app"),
        secret: true,
        help: "That app's secret.",
      },
      UNIKILN_RETENTION_DAYS: {
        kind: wholeNumber(),
        help: "How long a build and its runs are kept after the last of them. By default they are kept for good.",
      },
      UNIKILN_LEASE_SECONDS: {
        // A worker renews its lease each second, and must be able to miss twice.
        kind: wholeNumber(3, 3600),
        default: "30",
        help: "How long a worker may be silent before its job is taken back.",
      },
      UNIKILN_LOG_LEVEL: {
        kind: oneOf("warn", "info"),
        default: "warn",
        help: "With `info`, the API logs each request.",
      },
    },
  },

  limits: {
    readBy: ["api"],
    variables: {
      UNIKILN_MAX_UPLOAD_MIB: {
        kind: wholeNumber(),
        default: String(MAX_IMAGE_BYTES / 2 ** 20),
        help: "The size of one upload.",
      },
      UNIKILN_MAX_STORAGE_MIB: {
        kind: wholeNumber(),
        default: "51200",
        help: "All of a project's uploads and images. A build fails if its image would pass this.",
      },
      UNIKILN_MAX_MEMORY_MIB: {
        kind: wholeNumber(),
        default: "4096",
        help: "The memory that a run may ask for a guest.",
      },
      UNIKILN_MAX_JOB_MINUTES: {
        kind: wholeNumber(),
        default: "120",
        help: "The time for one build or run. A job that takes longer fails, and is not tried again.",
      },
      UNIKILN_MAX_LOG_MIB: {
        kind: wholeNumber(),
        default: "4",
        help: "The size of one job's log. The rest is left out.",
      },
      UNIKILN_MAX_QUEUED_JOBS: {
        kind: wholeNumber(),
        default: "200",
        help: "A project's unfinished builds and runs.",
      },
      UNIKILN_MAX_PROJECTS: {
        kind: wholeNumber(),
        default: "10",
        help: "The projects that one account has created, and that still exist.",
      },
      UNIKILN_MAX_REQUESTS_PER_MINUTE: {
        kind: wholeNumber(),
        default: "6000",
        help: "Requests from one address to one API process. Requests with a password have lower limits of their own.",
      },
    },
  },

  standalone: {
    readBy: ["api"],
    variables: {
      UNIKILN_DATABASE_URL: {
        kind: text("a URL such as postgres://USER:PASSWORD@HOST/DATABASE", /^postgres(ql)?:\/\//),
        secret: true,
        help: "A PostgreSQL database, owned by the user in the URL. With this set, `unikiln admin` works on that database too.",
      },
      UNIKILN_REDIS: {
        kind: text("a URL such as redis://:PASSWORD@HOST", /^(rediss?:\/)?\//),
        secret: true,
        alsoReadBy: ["worker"],
        help: "The URL of Redis, or the path of its socket. A worker that is given this hears of jobs from Redis, and otherwise asks the API each second.",
      },
      UNIKILN_SERVICE_KEY: {
        kind: text("32 random characters or more, the same for every API process", /^.{32,}$/),
        secret: true,
        help: "The key that signs sessions and encrypts secrets. Make one with `openssl rand -hex 32`.",
      },
      UNIKILN_PAGES_URL: {
        kind: origin("http://127.0.0.1:7071"),
        help: "Where `unikiln web` listens. Without it, `unikiln api` has no pages. With it, `unikiln up` does not start its own.",
      },
      UNIKILN_TLS_CERT: {
        kind: text("a certificate, in PEM"),
        secret: true,
        help: "A certificate in PEM, read at the start. The API then speaks only HTTPS, and needs a `UNIKILN_PUBLIC_URL` with `https`.",
      },
      UNIKILN_TLS_KEY: {
        kind: text("the certificate's key, in PEM"),
        secret: true,
        help: "That certificate's key, in PEM.",
      },
    },
  },

  s3: {
    readBy: ["api"],
    variables: {
      UNIKILN_S3_BUCKET: {
        kind: text("the bucket's name"),
        help: "The bucket that holds uploads and images, under `blobs/`. Without it they are kept in `$UNIKILN_HOME`.",
      },
      UNIKILN_S3_ACCESS_KEY: {
        kind: text("the id of a key to the bucket"),
        secret: true,
        help: "The id of a key that may list, read, write and delete in the bucket.",
      },
      UNIKILN_S3_SECRET_KEY: {
        kind: text("the secret of that key"),
        secret: true,
        help: "That key's secret.",
      },
      UNIKILN_S3_ENDPOINT: {
        kind: origin("https://s3.example.com"),
        help: "The address of a store that is not Amazon's.",
      },
      UNIKILN_S3_REGION: { kind: text("a region"), default: "us-east-1", help: "The bucket's region." },
    },
  },

  builds: {
    readBy: ["builder"],
    variables: {
      UNIKILN_BUILD_CACHE: {
        kind: verbatim,
        help: "The folder for cached images and Dockerfile steps. By default, `~/.cache/unikiln/builds` for the command line, `$UNIKILN_HOME/build-cache` for `unikiln up`, and `$UNIKILN_HOME/builder/build-cache` for `unikiln builder`.",
      },
      UNIKILN_BUILD_SECONDS: {
        // A longer time would overflow a timer.
        kind: wholeNumber(1, 2_000_000),
        default: "900",
        help: "The time for building one Dockerfile.",
      },
      UNIKILN_BUILD_MEMORY: {
        kind: size,
        default: "4G",
        alsoReadBy: ["runner"],
        help: "The private and shared memory of all the processes of that build. A runner holds a `--load` command in the service to the same.",
      },
      UNIKILN_BUILD_PROCESSES: {
        kind: wholeNumber(1, 2_000_000),
        default: "1024",
        alsoReadBy: ["runner"],
        help: "The build's processes and threads, and likewise a `--load` command's.",
      },
      UNIKILN_BUILD_DISK: {
        kind: size,
        default: "16G",
        help: "The build's files, together with the project's cached steps.",
      },
      UNIKILN_BUILD_ALLOW: {
        kind: openings,
        help: "Private addresses that builds may reach, such as `10.1.0.0/16,192.168.1.5:3142,127.0.0.1:5000`. A loopback address needs a port.",
      },
      UNIKILN_BUILD_MIRROR: {
        kind: registry,
        help: "A registry to ask before Docker Hub, such as `mirror.example.com` or `127.0.0.1:5000`.",
      },
      UNIKILN_ENGINE: {
        kind: oneOf("buildkit", "docker"),
        default: "buildkit",
        help: "With `docker`, Dockerfiles are built by your Docker daemon, and of the limits above only the time applies.",
      },
      UNIKILN_BUILD_UNCONFINED: {
        kind: onOrOff,
        default: "0",
        help: "With `1`, the service lets the Docker daemon build what users upload.",
      },
      UNIKILN_KERNEL_DIR: {
        kind: verbatim,
        default: "dist/kernel",
        help: "For work on the kernel: the folder that kernels are taken from, such as `dist/kernel-quick`. It is relative to the checkout.",
      },
    },
  },

  runs: {
    readBy: ["runner"],
    variables: {
      UNIKILN_ACCELERATOR: {
        kind: oneOf("kvm", "tcg"),
        help: "`kvm`, or `tcg` for emulation. By default a trial boot chooses.",
      },
      UNIKILN_VHOST: {
        kind: onOrOff,
        default: "1",
        help: "With `0`, guests under KVM do without vhost-net.",
      },
      UNIKILN_BOOT_SECONDS: {
        kind: wholeNumber(1, 2_000_000),
        default: "90",
        help: "How long a guest may take to boot.",
      },
      UNIKILN_HOST_TARGETS: {
        kind: onOrOff,
        default: "0",
        help: "With `1`, allows the `native` and `container` targets, which run a program outside any virtual machine.",
      },
      UNIKILN_RUN_UNCONFINED: {
        kind: onOrOff,
        default: "0",
        help: "With `1`, allows hypervisors whose own processes Unikiln cannot confine.",
      },
    },
  },

  workers: {
    readBy: ["worker"],
    variables: {
      UNIKILN_WORKER_KEY: {
        kind: text("what `unikiln admin enrol` prints on the service's machine"),
        secret: true,
        help: "The worker's key, from `unikiln admin enrol`.",
      },
      UNIKILN_SCRATCH: {
        kind: verbatim,
        help: "The folder for the files of the job in hand. Unikiln sets this itself, for each worker that it starts.",
      },
    },
  },

  submit: {
    readBy: ["submit"],
    variables: {
      UNIKILN_SERVER: {
        kind: text("the service's address, such as https://unikiln.example.com"),
        alsoReadBy: ["worker"],
        help: "The service's address, in place of `--server`.",
      },
      UNIKILN_PROJECT: { kind: text("a project's name"), help: "The project, in place of `--project`." },
      UNIKILN_TOKEN: { kind: text("an API token"), secret: true, help: "An API token." },
    },
  },

  // Set-up runs before anything is installed or compiled, so its scripts read these for themselves.
  setup: {
    readBy: ["setup"],
    variables: {
      UNIKILN_DEBIAN_MIRROR: {
        kind: verbatim,
        help: "The Debian mirror that the Linux baseline comes from. For one that is signed with a key of its own, give a whole line of `sources.list`.",
      },
      UNIKILN_GO_MIRROR: { kind: verbatim, help: "A mirror of Go's release archives." },
      UNIKILN_RUST_SRC: {
        kind: verbatim,
        help: "The `library` folder of Rust's source, for a toolchain that lacks the target `x86_64-unknown-none`.",
      },
    },
  },

  standard: {
    readBy: "all",
    variables: {
      PATH: {
        kind: verbatim,
        help: "Where programs such as QEMU are looked for, before `/usr/sbin` and `/sbin`.",
      },
      TMPDIR: { kind: verbatim, help: "Where temporary files go. Without it, a build's go in `/var/tmp`." },
      XDG_CACHE_HOME: { kind: verbatim, help: "Stands in for `~/.cache`." },
      XDG_CONFIG_HOME: { kind: verbatim, help: "Stands in for `~/.config`." },
      XDG_DATA_HOME: { kind: verbatim, help: "Stands in for `~/.local/share`." },
      XDG_RUNTIME_DIR: { kind: verbatim, help: "Where `podman login` keeps registry logins." },
      REGISTRY_AUTH_FILE: { kind: verbatim, help: "Another file of registry logins, as for Podman." },
      DOCKER_CONFIG: { kind: verbatim, help: "Where `docker login` keeps them, in place of `~/.docker`." },
      CONTAINERS_STORAGE_CONF: {
        kind: verbatim,
        help: "The settings of Podman's and buildah's store, in which base images are looked for.",
      },
    },
  },
} as const satisfies Record<string, Section>;

export type SectionName = keyof typeof SECTIONS;

type Tables = (typeof SECTIONS)[SectionName]["variables"];
type KeysOf<Table> = Table extends unknown ? keyof Table : never;

export type VariableName = KeysOf<Tables>;

export const VARIABLES = Object.assign({}, ...Object.values(SECTIONS).map(({ variables }) => variables)) as {
  [Name in VariableName]: Extract<Tables, Record<Name, unknown>>[Name &
    keyof Extract<Tables, Record<Name, unknown>>];
};

export function variablesReadBy(roles: readonly Role[]): VariableName[] {
  const sections: Section[] = Object.values(SECTIONS);
  return sections.flatMap(({ readBy, variables }) =>
    Object.entries(variables)
      .filter(
        ([, { alsoReadBy = [] }]) =>
          readBy === "all" || [...readBy, ...alsoReadBy].some((role) => roles.includes(role)),
      )
      .map(([name]) => name as VariableName),
  );
}
