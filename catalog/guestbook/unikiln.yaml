description: One C server in seven forms, from iterative to epoll. Each request reads a file and calls Redis three times.
program: guestbook
files: ["template.html:/srv/template.html"]
port: 8080
expect: <li>The page loaded at once.</li>
forms: [epoll, poll, pre-threaded, threaded, pre-forked, forking, iterative]
companions:
  redis: { seed: seed.redis }
