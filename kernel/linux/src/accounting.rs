//! Process accounting (`acct(5)`): a record in a file for each process that ends, in the format of version 3.

use crate::process::{Process, WaitStatus};
use crate::time::{SECOND, TICK_NANOSECONDS};
use unikiln_fs::File;
use unikiln_hal::sync::{AtomicBool, Rank, SpinLock};
use unikiln_hal::{PAGE_BYTES, time};
use zerocopy::{Immutable, IntoBytes};

static FILE: SpinLock<Option<File>> = SpinLock::new(Rank::Descriptors, None);
static IS_ON: AtomicBool = AtomicBool::new(false);

/// `struct acct_v3`.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct Record {
    flags: u8,
    version: u8,
    terminal: u16,
    status: u32,
    /// The user, the group, the process and its parent.
    ids: [u32; 4],
    started_at: u32,
    /// The bits of a `float`.
    elapsed_ticks: u32,
    /// User and system ticks, KiB of memory, bytes, blocks, minor and major faults, and swaps.
    counts: [u16; 8],
    name: [u8; 16],
}

/// With no file, accounting stops.
pub fn set_file(file: Option<File>) {
    IS_ON.store(file.is_some());
    let _old = core::mem::replace(&mut *FILE.lock(), file);
}

/// A `comp_t`: 13 bits, times a power of 8.
fn compress(count: u64) -> u16 {
    let fits = (0..8).find(|power| count >> (3 * power) < 1 << 13);
    fits.map_or(u16::MAX, |power| (power << 13 | count >> (3 * power)) as u16)
}

/// For a process whose threads have gone. The caller holds no lock.
pub fn note_end(process: &Process) {
    let Some(file) = IS_ON.load().then(|| FILE.lock().clone()).flatten() else { return };
    let (usage, user) = (process.usage(), process.credentials());
    let ([in_program, in_kernel], kib) = (usage.ticks(), usage.peak_pages * (PAGE_BYTES / 1024) as u64);
    let record = Record {
        flags: 0,
        version: 3,
        terminal: 0,
        status: process.ending().map_or(0, WaitStatus::encode),
        ids: [user.real().uid, user.real().gid, process.pid.0, process.parent.get().0],
        started_at: (process.started_at.saturating_add_signed(time::epoch_offset()) / SECOND) as u32,
        elapsed_ticks: (((time::now() - process.started_at) / TICK_NANOSECONDS) as u32 as f32).to_bits(),
        counts: [in_program, in_kernel, kib, 0, 0, usage.faults, 0, 0].map(compress),
        name: process.ledger.last_name(),
    };
    // As on Linux, a record is lost if the filesystem is full.
    let _ = file.write_from(None, size_of::<Record>(), u64::MAX, &mut record.as_bytes());
}
