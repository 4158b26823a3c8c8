// Express loads its template engine, and the character sets of a request's body, only on first use.
const path = require("node:path");
const express = require("express");

const app = express();
app.set("views", path.join(__dirname, "views"));
app.get("/", (_, response) => response.json({ uid: process.getuid(), mode: process.env.NODE_ENV }));
app.post("/notes", express.json(), (request, response) => response.render("note.ejs", request.body));
app.listen(3000);
