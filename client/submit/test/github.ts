/** A stand-in for the part of GitHub's API that holds one pull request's comments. */
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** A token that starts with "personal" is a person's, and any other a workflow's. */
export async function startGitHub() {
  const comments = new Map<number, { body: string; user: { login: string; type: string } }>();
  let lastId = 0;
  const add = (body: string, login: string, type = "User") =>
    comments.set(++lastId, { body, user: { login, type } });

  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(String(request.url), "http://localhost");
    const token = String(request.headers.authorization).replace("Bearer ", "");
    const isPerson = token.startsWith("personal");
    const reply = (status: number, value: unknown = {}) =>
      response.writeHead(status).end(JSON.stringify(value));
    const { body } = (/POST|PATCH/.test(String(request.method)) ? await json(request) : {}) as {
      body: string;
    };
    if (body?.length > 65_536) return reply(422);
    const [, id] = /\/comments\/(\d+)$/.exec(pathname) ?? [];
    const comment = comments.get(Number(id));
    switch (`${request.method} ${pathname.replace("/repos/team/app/issues/", "").replace(/\d+$/, "ID")}`) {
      case "GET /user":
        return isPerson ? reply(200, { login: token }) : reply(403);
      case "GET 5/comments": {
        const [size, page] = [Number(searchParams.get("per_page")), Number(searchParams.get("page"))];
        const all = [...comments].map(([id, it]) => ({ id, ...it }));
        return reply(200, all.slice((page - 1) * size, page * size));
      }
      case "POST 5/comments":
        add(body, isPerson ? token : "github-actions[bot]", isPerson ? "User" : "Bot");
        return reply(201);
      case "PATCH comments/ID":
        return comment ? reply(200, Object.assign(comment, { body })) : reply(404);
      case "DELETE comments/ID":
        return reply(comments.delete(Number(id)) ? 204 : 404);
      default:
        return reply(404);
    }
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return {
    apiUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    add,
    bodies: () => [...comments.values()].map(({ body }) => body),
  };
}
