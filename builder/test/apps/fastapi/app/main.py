"""A notes service. Only its home page is asynchronous, so the others load modules that it never does."""

import os
import sqlite3
from contextlib import closing

from fastapi import FastAPI, Request

app = FastAPI()
database = sqlite3.connect("/data/notes.db")
with database:
    database.execute("create table if not exists notes (id integer primary key, text text)")
    database.execute("insert or ignore into notes values (1, 'first note')")


@app.get("/")
async def home():
    (count,) = database.execute("select count(*) from notes").fetchone()
    return {"uid": os.getuid(), "notes": count}


@app.get("/notes")
def notes(request: Request):
    from datetime import datetime
    from zoneinfo import ZoneInfo

    from fastapi.templating import Jinja2Templates

    with closing(sqlite3.connect("/data/notes.db")) as connection:
        rows = connection.execute("select text from notes").fetchall()
    zone = datetime(2020, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo")).tzname()
    values = {"notes": rows, "zone": zone, "host": "bücher.example".encode("idna").decode()}
    return Jinja2Templates("app/templates").TemplateResponse(request, "notes.html", values)
