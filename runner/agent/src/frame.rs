//! The channel's frames, as in runner/channel/frames.ts: a kind (1 byte), a length (3), a job's number (4), and a body.
//! The length counts the number and the body.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::fd::AsFd,
    sync::{LazyLock, Mutex, PoisonError},
};

/// From the host.
pub const OPEN: u8 = 1;
pub const INPUT: u8 = 2;
pub const INPUT_END: u8 = 3;
pub const SIGNAL: u8 = 4;
pub const RESIZE: u8 = 5;
pub const CLOSE: u8 = 6;
/// Both ways: so many bytes of input or output have been passed on, and as many more may be sent.
pub const CREDIT: u8 = 7;
/// To the host.
pub const STDOUT: u8 = 8;
pub const STDERR: u8 = 9;
pub const EXIT: u8 = 10;

/// How much of a job's output may be on its way.
pub const WINDOW_BYTES: usize = 256 << 10;

pub struct Frame {
    pub kind: u8,
    pub job: u32,
    pub body: Vec<u8>,
}

impl Frame {
    pub fn read(from: &mut impl Read) -> io::Result<Self> {
        let mut head = [0; 8];
        from.read_exact(&mut head)?;
        let head = u64::from_le_bytes(head);
        let mut body = vec![0; (head as u32 >> 8).saturating_sub(4) as usize];
        from.read_exact(&mut body)?;
        Ok(Self { kind: head as u8, job: (head >> 32) as u32, body })
    }

    /// The body's number at that index, or 0.
    pub fn number(&self, index: usize) -> u32 {
        self.body.as_chunks().0.get(index).map_or(0, |&bytes| u32::from_le_bytes(bytes))
    }
}

/// One lock keeps each frame whole. `io::stdout` would hold back what follows a frame's last newline.
static HOST: LazyLock<Mutex<File>> =
    LazyLock::new(|| Mutex::new(io::stdout().as_fd().try_clone_to_owned().expect("it has an output").into()));

pub fn send(kind: u8, job: u32, body: &[u8]) {
    let head = u64::from(job) << 32 | (body.len() as u64 + 4) << 8 | u64::from(kind);
    // This fails only when the guest is ending.
    let _ =
        HOST.lock().unwrap_or_else(PoisonError::into_inner).write_all(&[&head.to_le_bytes(), body].concat());
}
