// Answers each request by way of a child process, the thread pool and a file.
const { execFile } = require("node:child_process");
const { readFile, writeFile } = require("node:fs/promises");
const { createServer } = require("node:http");
const { promisify } = require("node:util");

createServer(async (request, response) => {
  if (request.url !== "/child") return void response.end("from Node");
  await writeFile("/tmp/file", (await promisify(execFile)("echo", ["from a child"])).stdout);
  response.end(await readFile("/tmp/file"));
}).listen(8080);
