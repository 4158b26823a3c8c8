//! Answers every request with one line, from a thread for each connection.

use std::{
    env,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

const BODY: &str = "Hello, world!\n";

fn main() -> io::Result<()> {
    let port = env::var("PORT").unwrap_or_else(|_| "8080".into());
    for stream in TcpListener::bind(format!("0.0.0.0:{port}"))?.incoming().flatten() {
        // With no room for a thread, the connection is closed.
        let _ = thread::Builder::new().spawn(move || converse(&stream));
    }
    Ok(())
}

fn converse(mut stream: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let keeps_alive = read_request(&mut reader)?;
        let connection = if keeps_alive { "keep-alive" } else { "close" };
        let length = BODY.len();
        let reply =
            format!("HTTP/1.1 200 OK\r\nConnection: {connection}\r\nContent-Length: {length}\r\n\r\n{BODY}");
        stream.write_all(reply.as_bytes())?;
        if !keeps_alive {
            return Ok(());
        }
    }
}

/// Reads one request, and tells whether the client will send another.
fn read_request(reader: &mut impl BufRead) -> io::Result<bool> {
    let mut keeps_alive = read_line(reader)?.ends_with("http/1.1");
    let mut body_bytes = 0;
    while let Some((name, value)) = read_line(reader)?.split_once(':') {
        match name {
            "connection" => keeps_alive = value.trim() != "close",
            "content-length" => body_bytes = value.trim().parse().map_err(io::Error::other)?,
            _ => {}
        }
    }
    io::copy(&mut reader.take(body_bytes), &mut io::sink())?;
    Ok(keeps_alive)
}

/// In lower case, and without its ending.
fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    if reader.read_line(&mut line)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(line.trim_end().to_ascii_lowercase())
}
