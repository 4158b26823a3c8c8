description: An HTTP server on node:http, run by this machine's Node.
program: node
args: [/srv/server.cjs]
files: ["server.cjs:/srv/server.cjs"]
port: 8080
expect: Hello, world!
