import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isFolder, newFile, newFolder, newLink, pathOf, place, walk } from "../../client/files/tree.ts";
import { scratch } from "../test/fixtures.ts";
import { Workspace } from "../workspace.ts";
import { expandPatterns } from "./patterns.ts";
import { pruned, selectFiles } from "./selection.ts";

type Files = Record<string, string | Buffer>;

/** Slims a tree whose program used `used`, and returns the paths that went. A text of `-> X` makes a link. */
async function removedFrom(files: Files, used: string[], keep: string[] = []): Promise<string[]> {
  const root = newFolder();
  for (const [path, text] of Object.entries(files)) {
    const target = /^-> (.*)/.exec(String(text))?.[1];
    place(root, path, target ? newLink(target) : newFile(Buffer.from(text)));
  }
  const program = { program: used[0] ?? "", env: {}, workdir: "/" };
  const kept = await selectFiles(
    root,
    program,
    { used, listed: expandPatterns(root, keep) },
    new Workspace(),
  );
  const left = new Set([...walk(pruned(root, kept))].map(([names]) => pathOf(names)));
  return [...walk(root)]
    .map(([names, node]) => pathOf(names) + (isFolder(node) && names.length > 0 ? "/" : ""))
    .filter((path) => !left.has(path.replace(/(.)\/$/, "$1")));
}

const empty = (...paths: string[]): Files => Object.fromEntries(paths.map((path) => [path, ""]));

const SITE = "/usr/local/lib/python3.12/site-packages";

function distribution(name: string, paths: string[], requires: string[] = []): Files {
  return {
    [`${SITE}/${name}-1.0.dist-info/RECORD`]: paths.map((path) => `${path},,\r\n`).join(""),
    [`${SITE}/${name}-1.0.dist-info/METADATA`]: requires.map((line) => `Requires-Dist: ${line}\n`).join(""),
    ...empty(...paths.map((path) => join(SITE, path))),
  };
}

test("Python keeps its library, used packages whole, what they declare, plug-ins, and what the app names", async () => {
  const files = {
    ...empty("/usr/local/bin/python3.12", "/usr/local/lib/python3.12/encodings/idna.py"),
    ...empty("/usr/local/lib/python3.12/config/libpython3.12.a"),
    "/app/main.py": "def report():\n    import yaml\n",
    ...distribution(
      "web",
      ["web/a.py", "web/b.py", "web.libs/x"],
      ["Any.IO>=4", 'h2; extra == "http2"', 'pip; extra == "test"'],
    ),
    ...distribution("any_io", ["anyio/_backends/_asyncio.py"], ["six"]),
    ...distribution("six", ["six.py"]),
    ...distribution("h2", ["h2/a.py"]),
    ...distribution("PyYAML", ["yaml/a.py", "_yaml/a.py"]),
    ...distribution("dialect", ["dialect/a.py"]),
    [`${SITE}/dialect-1.0.dist-info/entry_points.txt`]: "[sqlalchemy.dialects]\n",
    ...distribution("pip", ["pip/a.py", "../../../bin/pip"]),
    [`${SITE}/pip-1.0.dist-info/entry_points.txt`]: "[console_scripts]\n",
  };
  const used = [
    "/usr/local/bin/python3.12",
    `${SITE}/web/a.py`,
    `${SITE}/pip-1.0.dist-info/entry_points.txt`,
  ];
  const info = ["", "METADATA", "RECORD", "entry_points.txt"].map(
    (name) => `${SITE}/pip-1.0.dist-info/${name}`,
  );
  expect(await removedFrom(files, used)).toEqual([
    "/usr/local/bin/pip",
    "/usr/local/lib/python3.12/config/libpython3.12.a",
    `${SITE}/pip/`,
    `${SITE}/pip/a.py`,
    ...info,
  ]);
});

test("Node keeps used packages whole, what they and the app declare, and what the app names", async () => {
  const inModules = (...paths: string[]): string[] => paths.map((path) => `/app/node_modules/${path}`);
  const files = {
    ...empty("/usr/local/bin/node", "/app/views/error.ejs", "/usr/local/lib/node_modules/npm/a.js"),
    ...empty(
      ...inModules("express/a.js", "express/b.js", "ejs/a.js", "@s/late/a.js", "peer/a.js", "tsc/a.js"),
    ),
    "/app/server.js": 'app.get("/x", () => import("@s/late/a.js"))',
    "/app/package.json": '{"dependencies": {"ejs": "3", "linked": "1"}, "devDependencies": {"tsc": "5"}}',
    "/app/node_modules/express/package.json": '{"peerDependencies": {"peer": "1", "absent": "1"}}',
    "/app/node_modules/express/test/package.json": "{broken",
    "/app/node_modules/.bin/tsc": "-> ../tsc/a.js",
    "/app/node_modules/linked": "-> .pnpm/linked@1/node_modules/linked",
    "/app/node_modules/.pnpm/linked@1/node_modules/linked/package.json": '{"dependencies": {"inner": "1"}}',
    "/app/node_modules/.pnpm/linked@1/node_modules/inner": "-> ../../inner@1/node_modules/inner",
    "/app/node_modules/.pnpm/inner@1/node_modules/inner/a.js": "",
  };
  expect(await removedFrom(files, ["/usr/local/bin/node", "/app/node_modules/express/a.js"])).toEqual([
    ...inModules(".bin/", ".bin/tsc", "tsc/", "tsc/a.js"),
    "/usr/local/lib/node_modules/npm/",
    "/usr/local/lib/node_modules/npm/a.js",
  ]);
});

const RUNTIMES = {
  java: ["/usr/lib/jvm/17/bin/java", "/usr/lib/jvm/17/lib/tzdb.dat", "/usr/share/java/a.jar"],
  ruby: [
    "/usr/bin/ruby3.1",
    "/usr/lib/ruby/3.1.0/erb.rb",
    "/usr/lib/x86_64-linux-gnu/ruby/3.1.0/enc/big5.so",
  ],
  php: ["/usr/local/sbin/php-fpm", "/usr/local/lib/php/extensions/intl.so", "/usr/share/php/a.php"],
  perl: ["/usr/bin/perl", "/usr/share/perl5/A.pm", "/usr/lib/x86_64-linux-gnu/perl-base/B.pm"],
  nginx: ["/usr/sbin/nginx", "/usr/share/nginx/html/50x.html"],
};

test.each(Object.entries(RUNTIMES))("%s keeps its own folders, and no other runtime's", async (_, own) => {
  const all = Object.values(RUNTIMES).flat();
  expect(await removedFrom(empty(...all), own.slice(0, 1))).toEqual(
    all.filter((it) => !own.includes(it)).sort(),
  );
});

test("the app's files, the system's tables, time zones and certificates stay, and so does what is listed", async () => {
  const files = {
    ...empty(
      "/server",
      "/srv/static/é.css",
      "/var/www/404.html",
      "/usr/src/app/a",
      "/usr/local/bundle/gems/a/a.rb",
    ),
    ...empty(
      "/etc/mime.types",
      "/usr/share/zoneinfo/Asia/Tokyo",
      "/usr/share/ca-certificates/a.crt",
      "/bin/dash",
    ),
    ...empty("/usr/lib/x86_64-linux-gnu/libnss_dns.so.2", "/usr/bin/git", "/usr/bin/mawk", "/usr/bin/xz"),
    ...empty("/usr/share/doc/a", "/var/lib/dpkg/status"),
    "/srv/hook.rb": 'system("git pull")',
    "/bin/sh": "-> dash",
    "/etc/alternatives/awk": "-> /usr/bin/mawk",
  };
  expect(await removedFrom(files, ["/server"], ["/usr/*/x*"])).toEqual([
    "/etc/alternatives/awk",
    "/usr/bin/mawk",
    "/usr/share/doc/a",
    "/var/lib/dpkg/status",
  ]);
});

test("a module that was never loaded keeps the libraries and folders that it needs or names", async () => {
  const cwd = scratch({
    "a.c": 'char *later[] = {"libopened.so.2", "/usr/lib/x86_64-linux-gnu/gconv", "/usr/share/locale"};',
    "b.c": "",
  });
  execFileSync("gcc", ["-shared", "b.c", "-o", "needed.so"], { cwd });
  execFileSync("gcc", ["-shared", "-fPIC", "a.c", "-Wl,--no-as-needed", "needed.so", "-o", "a.so"], { cwd });
  const files = {
    ...distribution("web", ["web/a.py"]),
    [`${SITE}/web/fast.so`]: readFileSync(join(cwd, "a.so")),
    "/usr/lib/needed.so": readFileSync(join(cwd, "needed.so")),
    ...empty("/usr/lib/libopened.so.2", "/usr/lib/libother.so.1", "/usr/lib/x86_64-linux-gnu/gconv/BIG5.so"),
    ...empty("/usr/share/locale/de/a.mo"),
  };
  expect(await removedFrom(files, [`${SITE}/web/a.py`])).toEqual([
    "/usr/lib/libother.so.1",
    "/usr/share/locale/de/a.mo",
  ]);
});
