// An API that stores a note for each authenticated POST. It refuses to start on a database that was not reset.
const { createServer } = require("node:http");
const { Pool } = require("pg");

const pool = new Pool({ connectionString: process.env.DATABASE_URL });

async function handle(request, response) {
  if (request.headers.authorization !== `Bearer ${process.env.TOKEN}`) return response.writeHead(401).end();
  if (request.url === "/health") return response.end();
  const { text } = JSON.parse(Buffer.concat(await request.toArray()));
  const { rows } = await pool.query("insert into notes (text) values ($1) returning id, text", [text]);
  response.writeHead(201).end(JSON.stringify(rows[0]));
}

pool.query("select count(*)::int from notes").then(({ rows: [{ count }] }) => {
  if (count !== 1) throw new Error(`The table starts with ${count} notes.`);
  createServer((request, response) =>
    handle(request, response).catch(() => response.writeHead(500).end()),
  ).listen(8080, "0.0.0.0");
});
