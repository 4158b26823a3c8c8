description: Forks, loopback TCP, small files and page faults, from one process and from two at once.
program: scaling
cpus: 2
suite: scaling
