description: Prints one line and exits. It has no C library, so its image shows the kernel's own size.
program: hello
network: false
