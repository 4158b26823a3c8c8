description: Memory bandwidth, by the four loops of STREAM over arrays of 40 MB.
program: stream
network: false
suite: stream
