description: The distribution's memcached with one worker thread, and 64 MiB for items.
program: memcached
args: [--threads=1]
user: nobody
protocol: memcached
port: 11211
