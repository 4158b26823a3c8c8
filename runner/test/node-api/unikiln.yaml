args: [/srv/server.cjs]
env:
  DATABASE_URL: postgres://app@postgres/app
files: ["server.cjs:/srv/server.cjs"]
port: 8080
readyPath: /health
path: /notes
headers: { Content-Type: application/json }
body: '{"text": "hello"}'
status: 201
expect: '"text":"hello"'
companions:
  postgres: { seed: seed.sql }
