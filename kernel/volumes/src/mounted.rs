//! A volume that many threads use: its locks, and its commits.
//!
//! The volume's lock is held for work on metadata in memory. It is free while a block of that is read, while file data
//! moves, and while a commit is written.

use alloc::{boxed::Box, string::String, sync::Arc};
use linux_raw_sys::errno::EIO;
use unikiln_abi::command_line::VolumeSetting;
use unikiln_ext4::{self as ext4, Error, Journal, Options, Volume};
use unikiln_fs::{Errno, Result, Stat};
use unikiln_hal::sync::{AtomicBool, AtomicU64, Mutex, Rank};
use unikiln_hal::{Disk, PAGE_BYTES, console};

const MAX_CACHE_BYTES: usize = 32 << 20;

pub struct Drive(pub &'static Disk);

impl ext4::Device for Drive {
    fn bytes(&self) -> u64 {
        self.0.bytes()
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> ext4::Result<()> {
        self.0.read(offset, into).map_err(|_| Error::Io)
    }

    fn write(&self, buffers: &[(u64, &[u8])]) -> ext4::Result<()> {
        self.0.write(buffers).map_err(|_| Error::Io)
    }

    fn flush(&self) -> ext4::Result<()> {
        self.0.flush().map_err(|_| Error::Io)
    }
}

pub struct Mounted {
    pub disk: &'static Disk,
    pub block_bytes: u64,
    pub max_file_bytes: u64,
    /// Where it is mounted, for messages.
    path: String,
    volume: Mutex<Volume>,
    journal: Mutex<Journal>,
    /// Whether file data has reached the device since the last flush began.
    pub has_unflushed_data: AtomicBool,
    /// How many calls of `sync` have had their turn, and the number of the last to succeed.
    syncs_begun: AtomicU64,
    last_sync: AtomicU64,
    has_failed_flush: AtomicBool,
    has_told_of_fault: AtomicBool,
}

impl Mounted {
    /// Also gives the root folder. A volume stays mounted until the machine stops.
    pub fn open(
        disk: &'static Disk,
        setting: &VolumeSetting,
        clock: fn() -> ext4::Time,
    ) -> ext4::Result<(&'static Self, Stat)> {
        let options = Options {
            read_only: setting.is_read_only,
            cache_bytes: (unikiln_hal::memory_use().total_pages * PAGE_BYTES / 64).min(MAX_CACHE_BYTES),
            clock,
            crc32c: unikiln_hal::crc32c().unwrap_or(ext4::crc32c),
        };
        let (mut volume, journal) = ext4::open(Arc::new(Drive(disk)), options)?;
        let root = crate::names::stat_of(&volume.stat(ext4::ROOT)?);
        let mounted = Self {
            disk,
            block_bytes: volume.block_bytes(),
            max_file_bytes: volume.max_file_bytes(),
            path: String::from_utf8_lossy(setting.path).into(),
            volume: Mutex::new(Rank::Volume, volume),
            journal: Mutex::new(Rank::Journal, journal),
            has_unflushed_data: AtomicBool::new(false),
            syncs_begun: AtomicU64::new(0),
            last_sync: AtomicU64::new(0),
            has_failed_flush: AtomicBool::new(false),
            has_told_of_fault: AtomicBool::new(false),
        };
        Ok((Box::leak(Box::new(mounted)), root))
    }

    /// Runs an operation under the volume's lock. It runs again after each commit or read that it has to wait for.
    #[inline]
    pub fn with<T>(&self, mut operation: impl FnMut(&mut Volume) -> ext4::Result<T>) -> Result<T> {
        let mut value = None;
        self.run(&mut |volume| operation(volume).map(|result| value = Some(result)))?;
        value.ok_or(Errno(EIO))
    }

    fn run(&self, operation: &mut dyn FnMut(&mut Volume) -> ext4::Result<()>) -> Result<()> {
        loop {
            let outcome = ext4::with_unlocked_reads(|| self.volume.lock(), operation);
            if outcome != Err(Error::MustCommit) {
                return outcome.map_err(|error| self.errno(error));
            }
            self.journal.lock().commit(|| self.volume.lock()).map_err(|error| self.errno(error))?;
        }
    }

    /// Makes durable every change and every write of data that has returned.
    ///
    /// Callers that gather during one commit share the next.
    pub fn sync(&self) -> Result<()> {
        let needed = self.syncs_begun.load() + 1;
        let mut journal = self.journal.lock();
        if self.last_sync.load() >= needed {
            return Ok(());
        }
        // A later flush might succeed although the device has dropped the writes.
        if self.has_failed_flush.load() {
            return Err(Errno(EIO));
        }
        let (number, has_data) = (self.syncs_begun.fetch_add(1) + 1, self.has_unflushed_data.swap(false));
        let has_flushed = journal.commit(|| self.volume.lock()).map_err(|error| {
            self.has_unflushed_data.store(true);
            self.errno(error)
        })?;
        if has_data && !has_flushed && self.disk.flush().is_err() {
            self.has_failed_flush.store(true);
            return Err(self.errno(Error::Io));
        }
        self.last_sync.store(number);
        Ok(())
    }

    pub fn close(&self) -> Result<()> {
        let synced = self.sync();
        let mut journal = self.journal.lock();
        let closed = journal.close(&mut self.volume.lock()).map_err(|error| self.errno(error));
        // A call that is still under way may look for a deleted file that has just been freed.
        self.has_told_of_fault.store(true);
        synced.and(closed)
    }

    /// The first fault of the volume or its disk is also told on the console.
    #[cold]
    pub fn errno(&self, error: Error) -> Errno {
        if !matches!(error, Error::Errno(_)) && !self.has_told_of_fault.swap(true) {
            console::log(format_args!("unikiln: The volume at {} {error}.", self.path));
        }
        Errno(error.errno())
    }
}
