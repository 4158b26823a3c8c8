// An API that keeps each note in PostgreSQL and in a file. On SIGTERM it finishes what it has begun, and then ends.
const { once } = require("node:events");
const { appendFileSync, readFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { Pool } = require("pg");

const FILE = "/data/notes.txt";
const pool = new Pool({ connectionString: process.env.DATABASE_URL });
const stopping = once(process, "SIGTERM");

/** @param {string} path */
async function answer(path) {
  const [, verb, text] = path.split("/");
  if (verb === "slow") {
    console.log("a slow request has begun");
    await stopping;
    await pool.query("select pg_sleep(2)");
  }
  if (text) {
    await pool.query("insert into notes (text) values ($1)", [text]);
    appendFileSync(FILE, `${text}\n`);
  }
  const { rows } = await pool.query("select text from notes order by id");
  const file = readFileSync(FILE, { encoding: "utf8", flag: "a+" });
  return JSON.stringify({ database: rows.map((row) => row.text), file });
}

const server = createServer(async ({ url = "" }, response) => response.end(await answer(url))).listen(8080);
void stopping.then(() => server.close(() => pool.end()));
