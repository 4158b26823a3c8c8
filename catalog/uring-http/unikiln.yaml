description: An HTTP server on liburing, with multishot requests and a ring of buffers.
program: uring-http
port: 8080
expect: Hello, world!
