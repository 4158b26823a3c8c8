//! Answers every request with one line, from axum on Tokio.

use std::{env, io};

use axum::Router;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> io::Result<()> {
    let port = env::var("PORT").unwrap_or_else(|_| "8080".into());
    let listener = TcpListener::bind(format!("0.0.0.0:{port}")).await?;
    axum::serve(listener, Router::new().fallback(async || "Hello, world!\n")).await
}
