// Where things lie in a Linux image. Slimming removes files only from the system's folders and from folders of
// packages. Everything else is taken to be the application's, which may read any of it at any time.
// Paths here have no links in them, and are byte strings, like the names in a tree.

const PREFIX = "(?:/usr(?:/local)?)?";
const LIBRARIES = `${PREFIX}/lib(?:32|64|x32|exec)?`;
const MULTIARCH = "x86_64-linux-(?:gnu|musl)";
const TOOLCHAINS = "(?:go|cargo|rustup)";

const SYSTEM = new RegExp(
  [
    `^${LIBRARIES}/`,
    `^${PREFIX}/(?:s?bin|include|games|man)/`,
    "^/usr/share/",
    `^/usr/local/(?:${TOOLCHAINS}|share/(?:doc|man))/`,
    "^/var/(?:cache|lib)/(?:apt|apk|dpkg|debconf|dnf|yum|rpm|ldconfig)/",
    "/(?:\\.git|\\.cache/(?:pip|go-build)|\\.npm/_cacache)/",
  ].join("|"),
);
const COMPONENT = new RegExp(
  `^(?:(?:${LIBRARIES}(?:/${MULTIARCH})?|/usr/share)/(?!${MULTIARCH}/)[^/]+|/usr/local/${TOOLCHAINS})(?=/)`,
);
const PROGRAM = /\/s?bin\/[^/]+$/;
const PACKAGE_FOLDER = /^(?:site-packages|dist-packages|node_modules)$/;

/** Any program may come to need these: time zones, certificates, and what glibc loads for names and threads. */
const ALWAYS_NEEDED =
  /^\/usr\/share\/(?:zoneinfo|ca-certificates|pki)\/|\/lib(?:nss_\w+|gcc_s)\.so\.\d+$|^(?:\/usr)?\/bin\/sh$/;
/** Programs name these folders, but work the same without them. */
const OPTIONAL = /^\/usr\/share\/(?:doc|man|info|locale)$/;

/** No running program loads these, though they lie in a component: static libraries, and Python's own tests. */
const FOR_BUILDING = /\.a$|\/lib\/python3[.\d]*\/test\//;

export function isForBuilding(path: string): boolean {
  return FOR_BUILDING.test(path);
}

export function isSystem(path: string): boolean {
  return SYSTEM.test(path);
}

export function isAlwaysNeeded(path: string): boolean {
  return ALWAYS_NEEDED.test(path);
}

export function isProgram(path: string): boolean {
  return PROGRAM.test(path);
}

/** Whether a folder of this name holds Python's or Node's packages. */
export function holdsPackages(name: string): boolean {
  return PACKAGE_FOLDER.test(name);
}

/**
 * The folder that one piece of the system has to itself, if `path` lies in one. Examples are /usr/lib/python3.11,
 * /usr/lib/jvm, /usr/share/perl and /usr/lib/x86_64-linux-gnu/gconv.
 */
export function componentOf(path: string): string | undefined {
  const component = COMPONENT.exec(path)?.[0];
  return component && !OPTIONAL.test(component) ? component : undefined;
}

/** What a program and its components have in common: `php` for both php-fpm8.2 and /usr/share/php. */
export function familyOf(path: string): string {
  const family = /^[a-z]+/i.exec(path.slice(path.lastIndexOf("/") + 1))?.[0] ?? path;
  return family === "nodejs" ? "node" : family;
}
