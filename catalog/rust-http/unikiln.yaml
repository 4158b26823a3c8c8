description: An HTTP server on Rust's standard library, with a thread for each connection.
program: rust-http
port: 8080
expect: Hello, world!
