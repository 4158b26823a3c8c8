//! What the kernel tells the host about how the program is getting on. Each thing is said once.

use crate::{DIAGNOSTICS, Errno, Result, budget, ids::Pid, kernel_log, process::find_thread};
use alloc::{collections::VecDeque, format, string::String, vec::Vec};
use core::fmt::Write;
use unikiln_abi::{manifest::Manifest, record::Kind};
use unikiln_fs::At;
use unikiln_hal::sync::{AtomicBool, Rank, SpinLock};
use unikiln_hal::{channel, console};

const MAX_MISSING_PATHS: usize = 256;
const MAX_LATE_PATHS: usize = 8;
/// A report must fit in one record.
const MAX_PATH_BYTES: usize = 640;

static TRACES_CALLS: AtomicBool = AtomicBool::new(false);
static TRACES_PATHS: AtomicBool = AtomicBool::new(false);
static UNIMPLEMENTED: SpinLock<Vec<&str>> = SpinLock::new(Rank::Leaf, Vec::new());
static PATHS: SpinLock<Paths> =
    SpinLock::new(Rank::Leaf, Paths { missing: Vec::new(), found: Vec::new(), late: VecDeque::new() });

struct Paths {
    /// The hashes of those that have been reported, sorted.
    missing: Vec<u64>,
    found: Vec<u64>,
    /// The latest that were not found, once too many have been reported, with their hashes.
    late: VecDeque<(u64, Vec<u8>)>,
}

pub fn start(manifest: Manifest) {
    TRACES_CALLS.store(manifest.traces(b"calls"));
    TRACES_PATHS.store(manifest.traces(b"paths"));
}

#[inline(always)]
pub fn traces_calls() -> bool {
    TRACES_CALLS.load()
}

/// Text to format with no regard to width. A plain `&str` would bring a kilobyte of code into the minimal variant.
pub struct Unpadded<'a>(pub &'a str);

impl core::fmt::Display for Unpadded<'_> {
    fn fmt(&self, formatter: &mut core::fmt::Formatter) -> core::fmt::Result {
        formatter.write_str(self.0)
    }
}

/// Reports a call, or a use of one, that the kernel lacks.
#[cold]
pub fn not_implemented(name: &'static str) -> Errno {
    let mut known = UNIMPLEMENTED.lock();
    if !known.contains(&name) {
        known.push(name);
        if DIAGNOSTICS {
            drop(known);
        }
        let name = Unpadded(name);
        console::report(format_args!(r#"{{"event":"unimplemented","call":"{name}"}}"#));
        kernel_log::write(format_args!("The program called {name}, which is not implemented."));
    }
    Errno::ENOSYS
}

/// Notes how looking a path up went. The caller holds no lock.
#[inline]
pub fn note_path<T>(at: &At, result: &Result<T>) {
    match result {
        Ok(_) if DIAGNOSTICS && TRACES_PATHS.load() => note_found(at),
        Err(Errno::ENOENT) if DIAGNOSTICS && !at.path.is_empty() => note_missing(at),
        _ => {}
    }
}

#[cold]
fn note_found(at: &At) {
    if !at.path.is_empty() && remember(&mut PATHS.lock().found, hash_of(at)) {
        send_path("path", &absolute(at));
    }
}

#[inline(never)]
fn note_missing(at: &At) {
    if channel::agent().is_some()
        && find_thread(Pid(at.thread)).is_ok_and(|it| it.process.is_from_agent.load())
    {
        return;
    }
    let (hash, mut paths) = (hash_of(at), PATHS.lock());
    if paths.missing.len() < MAX_MISSING_PATHS {
        if remember(&mut paths.missing, hash) {
            drop(paths);
            send_path("missing", &absolute(at));
        }
    } else if paths.missing.binary_search(&hash).is_err() && paths.late.iter().all(|late| late.0 != hash) {
        drop(paths);
        let (text, mut paths) = (absolute(at), PATHS.lock());
        if paths.late.len() == MAX_LATE_PATHS {
            paths.late.pop_front();
        }
        paths.late.push_back((hash, text));
    }
}

/// A program that fails for want of a file has most often just looked for it.
pub fn late_paths() {
    PATHS.lock().late.drain(..).for_each(|(_, text)| send_path("missing", &text));
}

/// The first process has ended, and leaves others that would have gone on.
pub fn left_running() {
    console::report(format_args!(r#"{{"event":"left_running"}}"#));
}

/// Returns whether `hash` is new. With no room to keep it, its path is reported again the next time.
fn remember(hashes: &mut Vec<u64>, hash: u64) -> bool {
    let Err(index) = hashes.binary_search(&hash) else { return false };
    if budget::ensure_room().is_ok() && hashes.try_reserve(1).is_ok() {
        hashes.insert(index, hash);
    }
    true
}

/// FNV-1a, of the path and the folder that it starts in.
fn hash_of(at: &At) -> u64 {
    let start = if at.path.starts_with(b"/") { 0 } else { at.folder.key().number };
    at.path.iter().fold(start ^ 0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

fn absolute(at: &At) -> Vec<u8> {
    let folder = (!at.path.starts_with(b"/")).then(|| at.folder.path(at.root).ok()).flatten();
    let mut text = match folder {
        Some(folder) => [folder.text.strip_suffix(b"/").unwrap_or(&folder.text), b"/", at.path].concat(),
        None => at.path.to_vec(),
    };
    text.truncate(MAX_PATH_BYTES);
    text
}

fn send_path(event: &str, text: &[u8]) {
    console::send(Kind::Report, format!(r#"{{"event":"{event}","path":{}}}"#, quoted(text)).as_bytes());
}

/// A JSON string. Bytes that are not UTF-8 become U+FFFD.
pub fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for character in String::from_utf8_lossy(bytes).chars() {
        match character {
            '"' | '\\' | ..' ' => _ = write!(text, "\\u{:04x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    text + "\""
}
