// Ordinary Dockerfiles, from bases in a local registry, must build and serve.

import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { afterAll, expect, test, vi } from "vitest";
import { scan } from "../client/files/scan.ts";
import { writeTar } from "../client/files/write-tar.ts";
import { totalOf } from "../core/build.ts";
import { catalogDir, packageRoot } from "../host/paths.ts";
import { awaitAnswer, withGuest } from "../runner/index.ts";
import { buildFolder, digestOf, isolateCache, layerOf, startRegistry } from "./test/containers.ts";

vi.setConfig({ testTimeout: 600_000 });
isolateCache();
const registry = await startRegistry();
afterAll(() => registry.stop());

/** Debian's files, from `npm run setup -- debian-base`. */
async function debian(name, unwanted) {
  const stream = new PassThrough();
  const root = scan(join(packageRoot, "dist/debian/base"), undefined, (path) => unwanted.test(path));
  const [layer] = await Promise.all([buffer(stream), writeTar(root, stream)]);
  return registry.push(name, [layer]);
}

async function expectServes({ path, run }, body) {
  const reply = await withGuest({ image: path }, (guest) =>
    awaitAnswer(guest, { port: run.port, path: "/" }, 180),
  );
  expect([reply.status, `sha256:${reply.digest}`]).toEqual([200, digestOf(body)]);
}

test("Go, in two stages that end in scratch", async () => {
  const Dockerfile = `FROM ${await registry.push("tools", [await layerOf()])} AS build
COPY server /src/
RUN mkdir /out && cat /src/server >/out/server && chmod 755 /out/server
FROM scratch
COPY --from=build /out/server /server
EXPOSE 8080
ENTRYPOINT ["/server"]`;
  const image = await buildFolder({ Dockerfile, server: readFileSync(join(catalogDir, "go-http/go-http")) });
  const reply = await withGuest({ image: image.path }, (guest) =>
    awaitAnswer(guest, { ...image.run, path: "/", expect: "Hello" }, 180),
  );
  expect([reply.status, image.contents[0].path]).toEqual([200, "/server"]);
});

test("nginx, behind a shell entrypoint, and slimmed to what it needs", async () => {
  const base = await debian("nginx", /python|gconv|perl|sqlite/);
  const Dockerfile = `FROM ${base} AS site
RUN echo built >/index.html
FROM ${base}
COPY --from=site /index.html /var/www/html/
COPY entry.sh /
EXPOSE 80
ENTRYPOINT ["/entry.sh"]
CMD ["nginx", "-g", "daemon off;"]`;
  const files = { Dockerfile, "entry.sh": '#!/bin/sh\necho started >>/var/www/html/index.html\nexec "$@"\n' };
  const slim = await buildFolder(files, { settings: { slim: true, keep: ["/etc/nginx/*_params"] } });
  await expectServes(slim, "built\nstarted\n");
  const needed = totalOf(slim.contents, "bytes");
  expect(totalOf(slim.removed, "bytes")).toBeGreaterThan(needed);
  expect(slim.bytes).toBeLessThan(1.1 * (needed + slim.kernelBytes));
  expect(readFileSync(slim.path, "latin1")).toContain("uwsgi_param ");
  expect(readFileSync(slim.path, "latin1")).not.toContain("GNU sed");
});

test("Python, as a user who is not root", async () => {
  const base = await debian("python", /nginx|gconv|perl|python3.11\/(test|lib2to3|distutils|config-)/);
  const Dockerfile = `FROM ${base} AS build
COPY app.py /app/
FROM ${base}
COPY --from=build --chown=www-data /app /app
WORKDIR /app
ENV GREETING=hello
USER www-data
EXPOSE 8000
CMD ["python3", "app.py"]`;
  const app = `import os, socketserver
class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        while self.rfile.readline().strip(): pass
        self.wfile.write(f"HTTP/1.0 200 OK\\r\\n\\r\\n{os.environ['GREETING']} {os.getuid()} {os.stat('app.py').st_uid} {os.getcwd()}".encode())
socketserver.TCPServer(("", 8000), Handler).serve_forever()`;
  await expectServes(await buildFolder({ Dockerfile, "app.py": app }), "hello 33 33 /app");
});

test("Node, with CMD in its shell form", async () => {
  const node = realpathSync(process.execPath);
  const base = await registry.push("node", [await layerOf([node])]);
  const Dockerfile = `FROM ${base} AS build
COPY server.js /srv/
FROM ${base}
COPY --from=build /srv /srv
ENV WORD=node
EXPOSE 3000
CMD ${node} /srv/server.js "$WORD"`;
  const server = 'require("http").createServer((_, reply) => reply.end(process.argv[2])).listen(3000)';
  await expectServes(await buildFolder({ Dockerfile, "server.js": server }), "node");
});
