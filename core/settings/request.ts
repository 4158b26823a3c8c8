/** The settings that say how to reach a server, what to ask of it, and which replies are good. */
import { z } from "zod";
import { hasMistypedPlaceholder } from "../placeholders.ts";
import { scalarText, writtenAs } from "./from-text.ts";
import { type Setting, setting, type Table } from "./setting.ts";
import { KIB, oneOf, text, wholeNumber } from "./values.ts";

const PROTOCOLS = {
  http: "HTTP",
  http2: "HTTP/2 without TLS",
  grpc: "gRPC",
  redis: "Redis's protocol",
  memcached: "memcached's protocol",
  postgres: "PostgreSQL's protocol",
};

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
const BASE64 =
  "must be a protobuf message in base64, such as `protoc --encode=TYPE FILE.proto | base64` prints";
const Message = writtenAs(
  z.base64(BASE64).max(128 * KIB, "must be at most 128 KiB"),
  scalarText.transform((typed) => typed.replace(/\s/g, "")),
);
const Status = wholeNumber(200, 499);
const Expected = text.min(1, "must not be empty").max(4 * KIB, "must be at most 4,096 characters");

const SINGLE = {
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
    replaces: ["requests"],
    group: "request",
    label: "Path",
    help: "What each request asks for.",
    details: "It may hold [placeholders](workloads.md#placeholders), such as `{{seq}}`.",
    flag: "--path <path>",
    form: "main",
    condition: true,
    ranked: false,
    isUsual: (path, { standardPath }) => path === "/" || path === standardPath,
  }),
  protocol: setting({
    schema: oneOf(PROTOCOLS),
    whenAbsent: "the suite's, or found by a trial boot",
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
    replaces: ["requests"],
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
    replaces: ["requests"],
    group: "request",
    label: "Body",
    help: "The request's body. In it and in the path, {{seq}} and {{random}} differ for each request.",
    details: "`--body @FILE` reads a file.",
    notation: "document",
    flag: "--body <text>",
    condition: true,
    ranked: false,
  }),
  message: setting({
    schema: Message,
    whenAbsent: "an empty message",
    group: "request",
    label: "gRPC message",
    term: "gRPC message",
    help: "The request of a gRPC call, as protobuf in base64. The path is its method.",
    details: "See [gRPC](protocols.md#grpc).",
    notation: "document",
    flag: "--message <base64>",
    suites: ["grpc", "boot", "restore", "memory"],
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

export const MAX_MIX_REQUESTS = 20;

function templateOf(schema: z.ZodString): z.ZodString {
  const message = "must write each placeholder as {{seq}}, {{random}}, {{random:1..100}} or {{uuid}}";
  return schema.refine((template) => !hasMistypedPlaceholder(template), message);
}

const Name = z
  .string()
  .regex(/^[\p{L}\p{N}][\p{L}\p{N} _.-]{0,39}$/u, "must be up to 40 letters, digits and spaces");
const Weight = wholeNumber(1, 1000);

const MixRequest = z.strictObject({
  name: Name.optional(),
  weight: Weight.optional(),
  path: templateOf(UrlPath).max(8 * KIB, "must be at most 8 KiB"),
  method: Method.optional(),
  headers: Headers.optional(),
  body: templateOf(Body).optional(),
  status: Status.optional(),
  expect: Expected.optional(),
});
export type MixRequest = z.infer<typeof MixRequest>;

function fieldLike(model: Setting, changes: Partial<Setting>): Setting {
  return { ...model, ...changes };
}

/** The fields of one request of a mix, for a form. */
export const MIX_FIELDS: Table = {
  path: fieldLike(SINGLE.path, { schema: MixRequest.shape.path, help: "Such as /items/{{random:1..100}}." }),
  method: SINGLE.method,
  name: fieldLike(SINGLE.port, {
    schema: Name,
    label: "Name",
    help: "What the result calls it.",
    whenAbsent: "none",
  }),
  weight: fieldLike(SINGLE.port, {
    schema: Weight,
    label: "Weight",
    help: "Its share of the mix.",
    whenAbsent: "1",
  }),
  status: SINGLE.status,
  expect: SINGLE.expect,
  headers: SINGLE.headers,
  body: fieldLike(SINGLE.body, { schema: templateOf(Body) }),
};

const OF_ONE_REQUEST = ["path", "method", "body"];

export const REQUEST = {
  ...SINGLE,
  requests: setting({
    schema: z
      .array(MixRequest)
      .min(1, "must not be empty")
      .max(MAX_MIX_REQUESTS, `must have at most ${MAX_MIX_REQUESTS} items`),
    limit: { items: MAX_MIX_REQUESTS, bytes: 256 * KIB },
    replaces: [...OF_ONE_REQUEST, "status", "expect"],
    conflict(_, { settings }) {
      const other = OF_ONE_REQUEST.find((name) => settings[name] !== undefined);
      return other && `must not go with a ${other} of the run's own. Move that into one of the requests`;
    },
    group: "request",
    label: "A mix of requests",
    term: "requests",
    help: "Several requests, sent by weight, in place of the one path, method and body.",
    details: "See [a mix of requests](workloads.md#a-mix-of-requests).",
    example: "[{path: /a, weight: 3}, {path: /b}]",
    form: "fold",
    suites: ["http", "http-churn", "http-bulk", "concurrency", "memory", "boot", "restore"],
    condition: true,
    ranked: false,
  }),
};
