"""Uses the parts of Python's library that lean on the kernel. Prints a line for each."""

import asyncio
import multiprocessing
import sqlite3
import ssl
import subprocess

CERTIFICATE = "/tls/certificate.pem"


async def shout(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    writer.write((await reader.readline()).upper())
    await writer.drain()
    writer.close()


async def talk_over_tls() -> str:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(CERTIFICATE, "/tls/key.pem")
    async with await asyncio.start_server(shout, "localhost", 8443, ssl=context):
        trusting = ssl.create_default_context(cafile=CERTIFICATE)
        reader, writer = await asyncio.open_connection("localhost", 8443, ssl=trusting)
        writer.write(b"hello\n")
        return (await reader.readline()).decode().strip()


async def await_a_child() -> int:
    return await (await asyncio.create_subprocess_shell("exit 5")).wait()


print("ssl:", asyncio.run(talk_over_tls()))
print("asyncio:", asyncio.run(await_a_child()))
print("subprocess:", subprocess.run(["tr", "a-z", "A-Z"], input="text", text=True, capture_output=True).stdout)
with sqlite3.connect("/tmp/db") as database:
    database.execute("create table numbers (n)")
    database.executemany("insert into numbers values (?)", [(n,) for n in range(1000)])
print("sqlite3:", *sqlite3.connect("/tmp/db").execute("select sum(n) from numbers").fetchone())
with multiprocessing.Pool(2) as pool:
    print("multiprocessing:", pool.map(abs, [-1, -2, -3]))
