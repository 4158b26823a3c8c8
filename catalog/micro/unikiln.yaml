description: Times getpid, sched_yield, allocating 1 MiB and the first write to a page.
program: micro
suite: micro
