description: An HTTP server in Rust, on axum and Tokio.
program: rust-http
port: 8080
