"""Answers every request with one line, from Python's standard library."""

import asyncio
import os

BODY = b"Hello, world!\n"
REPLY = b"HTTP/1.1 200 OK\r\nConnection: %s\r\nContent-Length: %d\r\n\r\n%s"


async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        keeps_alive = True
        while keeps_alive:
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            keeps_alive = b"http/1.1\r\n" in head and b"\nconnection: close" not in head
            writer.write(REPLY % (b"keep-alive" if keeps_alive else b"close", len(BODY), BODY))
            await writer.drain()
    except (asyncio.IncompleteReadError, ConnectionError):
        pass
    finally:
        writer.close()


async def main() -> None:
    server = await asyncio.start_server(converse, "0.0.0.0", int(os.environ.get("PORT", 8080)), backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
