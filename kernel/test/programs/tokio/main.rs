//! Answers on several threads, after a timer. The path /child runs a process.

use std::{io::Result, time::Duration};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

async fn answer(mut stream: TcpStream) -> Result<()> {
    let mut request = [0; 4096];
    if stream.read(&mut request).await? == 0 {
        return Ok(());
    }
    tokio::time::sleep(Duration::from_millis(1)).await;
    let body = if request.starts_with(b"GET /child") {
        tokio::process::Command::new("echo").arg("from a child").output().await?.stdout
    } else {
        b"from Tokio".into()
    };
    stream.write_all(&[b"HTTP/1.0 200 OK\r\n\r\n", &body[..]].concat()).await
}

fn main() -> Result<()> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(3).enable_all().build()?.block_on(async {
        let listener = TcpListener::bind("[::]:8080").await?;
        loop {
            tokio::spawn(answer(listener.accept().await?.0));
        }
    })
}
