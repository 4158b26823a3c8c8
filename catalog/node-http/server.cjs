// Answers every request with one line, from Node's standard library.
const { createServer } = require("node:http");

createServer((_, response) => response.end("Hello, world!\n")).listen(process.env.PORT ?? 8080, "0.0.0.0");
