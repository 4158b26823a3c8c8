description: An HTTP server on asyncio, run by the distribution's Python.
program: python3
args: [-S, /srv/server.py]
env: { PYTHONHOME: /opt/python, PYTHONUTF8: "1" }
files:
  - server.py:/srv/server.py
  - lib:/opt/python/lib
port: 8080
expect: Hello, world!
