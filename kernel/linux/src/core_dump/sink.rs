//! Where a dump goes: to the host as console records, or to the file that `core_pattern` names.

use crate::path::Path;
use crate::process::crash::{CORE_USES_PID, Crash, core_pattern};
use crate::process::{HOST_NAME, Thread};
use crate::time::SECOND;
use crate::{Errno, Result, errno::ensure, ids::Pid};
use alloc::{format, vec::Vec};
use linux_raw_sys::general::*;
use unikiln_abi::record::Kind;
use unikiln_fs::File;
use unikiln_hal::{PAGE_BYTES, console};
use zerocopy::IntoBytes;

/// With its head, a record must fit in one buffer of the console, which is a page.
const RECORD_DATA_BYTES: usize = PAGE_BYTES / 2;

pub(super) trait Sink {
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()>;

    /// The dump is whole, and has this size. What has not been written is zeros.
    fn finish(&mut self, size: usize) -> Result<()>;
}

/// See docs/image-format.md for the records.
pub(super) struct Host(pub Pid);

impl Host {
    fn send(&self, offset: usize, data: &[u8]) {
        console::send(Kind::Core, &[self.0.as_bytes(), offset.as_bytes(), data].concat());
    }
}

impl Sink for Host {
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        for (index, data) in bytes.chunks(RECORD_DATA_BYTES).enumerate() {
            self.send(offset + index * RECORD_DATA_BYTES, data);
        }
        Ok(())
    }

    fn finish(&mut self, size: usize) -> Result<()> {
        self.send(size, &[]);
        Ok(())
    }
}

pub(super) struct CoreFile {
    file: File,
    /// What is left of `RLIMIT_CORE`. Holes take none of it.
    room_bytes: usize,
    /// `RLIMIT_FSIZE`.
    max_size: usize,
}

impl CoreFile {
    /// It is always a new file, so that no link leads the dump into another's.
    pub fn create(thread: &Thread, crash: &Crash) -> Result<Self> {
        let path = Path::new(thread, file_name(thread, crash));
        let _ = path.at().unlink();
        let file = path.at().open(O_CREAT | O_EXCL | O_NOFOLLOW | O_WRONLY, path.masked(0o600))?;
        let limits = &thread.process.limits;
        Ok(Self { file, room_bytes: limits.soft(RLIMIT_CORE), max_size: limits.soft(RLIMIT_FSIZE) })
    }
}

impl Sink for CoreFile {
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        ensure(bytes.len() <= self.room_bytes && offset + bytes.len() <= self.max_size, Errno::EFBIG)?;
        self.room_bytes -= bytes.len();
        ensure(self.file.write(offset as u64, bytes)? == bytes.len(), Errno::ENOSPC)
    }

    fn finish(&mut self, size: usize) -> Result<()> {
        self.file.truncate(size.min(self.max_size) as u64)?;
        self.file.announce(IN_MODIFY);
        Ok(())
    }
}

/// `core_pattern`, with each of its `%` specifiers replaced.
fn file_name(thread: &Thread, crash: &Crash) -> Vec<u8> {
    let (process, pattern) = (&thread.process, core_pattern());
    let (mut name, mut bytes, mut has_pid) = (Vec::new(), pattern.iter(), false);
    while let Some(&byte) = bytes.next() {
        if byte != b'%' {
            name.push(byte);
        } else if let Some(&specifier) = bytes.next() {
            has_pid |= specifier == b'p';
            name.extend(expansion(specifier, thread, crash));
        }
    }
    if !has_pid && !name.is_empty() && CORE_USES_PID.get() != 0 {
        name.extend(format!(".{}", process.pid).bytes());
    }
    name
}

fn expansion(specifier: u8, thread: &Thread, crash: &Crash) -> Vec<u8> {
    let (process, credentials) = (&thread.process, thread.process.credentials());
    let number = |value: u64| format!("{value}").into();
    let program = || {
        let file = process.memory().and_then(|memory| memory.lock().layout.program.clone());
        file.and_then(|file| file.path(&process.folders().root).ok()).map_or(Vec::new(), |path| path.text)
    };
    match specifier {
        b'%' => b"%".into(),
        b'p' | b'P' => number(process.pid.0.into()),
        b'i' | b'I' => number(crash.tid.0.into()),
        b'u' => number(credentials.real().uid.into()),
        b'g' => number(credentials.real().gid.into()),
        b'd' => number(credentials.is_dumpable.into()),
        b's' => number(crash.info.signal.into()),
        b't' => number(unikiln_hal::time::realtime() / SECOND),
        b'c' => number(process.limits.soft(RLIMIT_CORE) as u64),
        b'h' => as_name(&HOST_NAME.get()),
        b'e' => as_name(&crash.threads.first().map_or([0; 16], |thread| thread.name)),
        b'E' => as_name(&program()),
        b'f' => as_name(program().rsplit(|&byte| byte == b'/').next().unwrap_or_default()),
        _ => Vec::new(),
    }
}

/// A C string that a program chose must not lead to another folder.
fn as_name(text: &[u8]) -> Vec<u8> {
    let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
    match text {
        b"" | b"." => b"!".into(),
        b".." => b"!.".into(),
        _ => text.iter().map(|&byte| if byte == b'/' { b'!' } else { byte }).collect(),
    }
}
