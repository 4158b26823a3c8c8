/** The settings that say how to reach a server, what to ask of it, and which replies are good. */
import { z } from "zod";
import { scalarText, writtenAs } from "./from-text.ts";
import { setting } from "./setting.ts";
import { KIB, oneOf, text, wholeNumber } from "./values.ts";

const PROTOCOLS = { http: "HTTP", redis: "Redis's protocol" };

const UrlPath = z.string().regex(/^\/[!-~]*$/, "must start with '/' and hold no spaces (write one as %20)");
const Method = writtenAs(
  z.enum(
    ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
    "must be GET, POST, PUT, PATCH, DELETE or OPTIONS",
  ),
  scalarText.toUpperCase(),
);
const Headers = z.record(
  z
    .string()
    .regex(
      /^(?!(connection|content-length|transfer-encoding)$)[\w!#$%&'*+.^`|~-]+$/i,
      "must be a header's name, and not one that frames the request",
    ),
  z
    .string()
    .max(8 * KIB, "must be at most 8 KiB")
    .regex(/^[\t -~]*$/, "must be one line of ASCII"),
);
const Body = text.max(128 * KIB, "must be at most 128 KiB");
const Status = wholeNumber(200, 499);
const Expected = text.min(1, "must not be empty").max(4 * KIB, "must be at most 4,096 characters");

export const REQUEST = {
  port: setting({
    schema: wholeNumber(1, 65535),
    whenAbsent: "found by a trial boot",
    group: "request",
    label: "Port",
    help: "Where the program serves.",
    flag: "--port <port>",
    form: "main",
    condition: false,
    ranked: true,
  }),
  path: setting({
    schema: UrlPath,
    default: "/",
    limit: { bytes: 8 * KIB },
    group: "request",
    label: "Path",
    help: "What each request asks for.",
    flag: "--path <path>",
    form: "main",
    condition: true,
    ranked: false,
    isUsual: (path, { standardPath }) => path === "/" || path === standardPath,
  }),
  protocol: setting({
    schema: oneOf(PROTOCOLS),
    whenAbsent: "http",
    group: "request",
    label: "Protocol",
    help: "What the program speaks.",
    choices: PROTOCOLS,
    flag: "--protocol <name>",
    condition: false,
    ranked: true,
  }),
  readyPath: setting({
    schema: UrlPath,
    limit: { bytes: 8 * KIB },
    group: "request",
    label: "Ready when this answers",
    term: "readiness path",
    help: "A path such as /health, asked with GET until it answers, before the first request.",
    flag: "--ready-path <path>",
    condition: false,
    ranked: true,
  }),
  method: setting({
    schema: Method,
    whenAbsent: "GET, or POST with a body",
    group: "request",
    label: "Method",
    help: "The request's method.",
    flag: "--method <name>",
    condition: true,
    ranked: false,
    isUsual: (method, { settings }) => method === (settings.body === undefined ? "GET" : "POST"),
  }),
  headers: setting({
    schema: Headers,
    limit: { items: 100, bytes: 64 * KIB },
    group: "request",
    label: "Headers",
    help: "The request's headers. They are stored, so keep tokens in the project's secrets.",
    details: "Those that `-H` adds are [secrets](method.md#secrets).",
    example: "{Accept: text/html}",
    notation: "headers",
    relatedFlags: ["--header"],
    condition: true,
    ranked: false,
  }),
  body: setting({
    schema: Body,
    group: "request",
    label: "Body",
    help: "The request's body.",
    details: "`--body @FILE` reads a file.",
    notation: "document",
    flag: "--body <text>",
    condition: true,
    ranked: false,
  }),
  status: setting({
    schema: Status,
    whenAbsent: "any 2xx or 3xx",
    group: "request",
    label: "Expected status",
    help: "The only good status.",
    flag: "--status <code>",
    condition: false,
    ranked: false,
    isUsual: (status) => status === 200,
  }),
  expect: setting({
    schema: Expected,
    group: "request",
    label: "Expected text",
    help: "Text that every reply's body must hold.",
    notation: "verbatim",
    flag: "--expect <text>",
    condition: false,
    ranked: true,
  }),
};
