description: An HTTP server on node:http, run by the Node that runs Unikiln.
program: /proc/self/exe
programPath: /usr/local/bin/node
args: [/srv/server.cjs]
files: ["server.cjs:/srv/server.cjs"]
port: 8080
expect: Hello, world!
