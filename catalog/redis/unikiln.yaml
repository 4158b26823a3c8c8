description: The distribution's Redis, saving nothing.
program: redis-server
args: [--save, "", --appendonly, "no", --protected-mode, "no"]
protocol: redis
port: 6379
