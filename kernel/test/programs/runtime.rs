//! Uses what Rust's standard library asks of a kernel. Prints a line for each part, then overflows a stack.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use std::{fs, hint, panic, thread};

fn count_in_threads() -> u32 {
    let total = Mutex::new(0);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..10_000).for_each(|_| *total.lock().unwrap() += 1));
        }
    });
    total.into_inner().unwrap()
}

fn copy_files() -> io::Result<String> {
    fs::create_dir_all("/tmp/a/b")?;
    fs::write("/tmp/a/b/file", "text")?;
    fs::copy("/tmp/a/b/file", "/tmp/copy")?;
    fs::remove_dir_all("/tmp/a")?;
    fs::read_to_string(fs::canonicalize("/tmp/../tmp/copy")?)
}

fn talk_over_tcp() -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let client = TcpStream::connect_timeout(&listener.local_addr()?, Duration::from_secs(30))?;
    let (mut server, _) = listener.accept()?;
    server.write_all(b"some ")?;
    io::copy(&mut fs::File::open("/tmp/copy")?, &mut server)?;
    drop(server);
    io::read_to_string(client)
}

fn talk_over_udp() -> io::Result<usize> {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    socket.send_to(b"abc", socket.local_addr()?)?;
    socket.recv(&mut [0; 9])
}

fn overflow(depth: u64) -> u64 {
    if hint::black_box(true) { overflow(depth + 1) + hint::black_box([depth; 100])[0] } else { 0 }
}

fn main() -> io::Result<()> {
    println!("processors: {}", thread::available_parallelism()?);
    println!("threads: {}", count_in_threads());
    let (_sender, receiver) = mpsc::channel::<()>();
    println!("timeout: {:?}", receiver.recv_timeout(Duration::from_millis(10)));
    println!("panic: {}", panic::catch_unwind(|| panic!("on purpose")).is_err());
    println!("files: {}", copy_files()?);
    println!("tcp: {}", talk_over_tcp()?);
    println!("udp: {}", talk_over_udp()?);
    thread::spawn(|| overflow(0)).join().unwrap();
    Ok(())
}
