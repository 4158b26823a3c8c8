//! Opening and closing a volume. While it is open for writing, its superblock says that it needs recovery.

use crate::bytes::{le32, put, zeroed};
use crate::cache::Cache;
use crate::checksum::Kind;
use crate::error::{Error, Result, intact};
use crate::journal::{Journal, Log, Replay};
use crate::layout::{self, INCOMPAT, Layout, NEEDS_RECOVERY, SUPERBLOCK_AT, SUPERBLOCK_BYTES};
use crate::volume::Volume;
use crate::{Device, Options, ROOT};
use alloc::sync::Arc;

/// Checks a volume, replays its journal and frees its orphans.
///
/// The check covers the superblock, the journal, every group descriptor, the root folder and the orphan list. Other
/// structures are checked when they are first read.
pub fn open(device: Arc<dyn Device>, options: Options) -> Result<(Volume, Journal)> {
    let read_through = |superblock: &[u8], replay| -> Result<Volume> {
        let layout = Layout::parse(superblock, device.bytes(), &options)?;
        Ok(Volume::new(layout, options, Cache::new(device.clone(), layout, replay, options.cache_bytes)))
    };
    let stored = layout::read_superblock(&*device)?;
    let log = Log::read(&mut read_through(&stored, Replay::default())?, &*device)?;
    intact(log.start() == 0 || le32(&stored, INCOMPAT) & NEEDS_RECOVERY != 0, "the journal")?;
    let (replay, sequence) = Replay::scan(&log, &*device)?;

    let ((block, at), mut bytes) = (log.layout.superblock(), zeroed(log.layout.block_bytes)?);
    replay.read(&*device, block, &mut bytes)?;
    let mut volume = read_through(&bytes[at..], replay)?;
    intact(volume.layout.block_bytes == log.layout.block_bytes, "the superblock")?;
    volume.count_space(&log)?;
    intact(volume.load(ROOT)?.is_folder() && volume.parent(ROOT)? == ROOT, "the root folder")?;
    if !options.read_only {
        // A trial in memory, which is thrown away, so that damage among the orphans is found before any write.
        volume.transaction_blocks = volume.cache.capacity;
        volume
            .clear_orphans()
            .or_else(|error| if error == Error::MustCommit { Ok(()) } else { Err(error) })?;
        if !volume.cache.dirty.is_empty() {
            volume = read_through(&bytes[at..], core::mem::take(&mut volume.cache.replay))?;
            volume.count_space(&log)?;
        }
    }

    // An operation adds a few dozen blocks at most, so a transaction always fits in the log.
    volume.transaction_blocks = ((log.end - log.first) as usize / 4).min(volume.cache.capacity / 4);
    let mut journal = Journal::new(device, log, sequence, volume.cache.capacity / 2);
    if !options.read_only {
        core::mem::take(&mut volume.cache.replay).apply(&journal.log, &*journal.device)?;
        journal.write_superblock(&mut volume, |sb| put(sb, INCOMPAT, le32(sb, INCOMPAT) | NEEDS_RECOVERY))?;
        journal.checkpoint(journal.log.first)?;
        journal.retry(&mut volume, Volume::clear_orphans)?;
    }
    Ok((volume, journal))
}

impl Volume {
    /// The superblock's counts are true only after a clean stop, so the groups' are summed.
    fn count_space(&mut self, log: &Log) -> Result<()> {
        self.overhead = self.layout.first_block + u64::from(log.end);
        for group in 0..self.layout.groups {
            let descriptor = self.descriptor(group)?;
            self.free.blocks += u64::from(descriptor.free_blocks);
            self.free.inodes += u64::from(descriptor.free_inodes);
            self.overhead += self.layout.backup_blocks(group) + 2 + self.layout.inode_table_blocks();
        }
        Ok(())
    }
}

impl Journal {
    /// Leaves the volume clean, and read-only. No inode may be used afterwards.
    ///
    /// A volume in which damage was found is marked so, which makes `e2fsck` check it and [`open`] refuse it.
    pub fn close(&mut self, volume: &mut Volume) -> Result<()> {
        if volume.options.read_only {
            return Ok(());
        }
        let cleared = self.retry(volume, Volume::clear_orphans);
        self.commit_alone(volume)?;
        volume.options.read_only = true;
        self.checkpoint(0)?;
        let (free, is_64bit, failure) = (volume.free, volume.layout.is_64bit, volume.failure);
        self.write_superblock(volume, |sb| {
            put(sb, INCOMPAT, le32(sb, INCOMPAT) & !NEEDS_RECOVERY);
            put(sb, layout::FREE_BLOCKS, free.blocks as u32);
            put(sb, layout::FREE_INODES, free.inodes as u32);
            if is_64bit {
                put(sb, layout::FREE_BLOCKS_HIGH, (free.blocks >> 32) as u32);
            }
            sb[layout::STATE] |= if failure.is_some() { layout::STATE_ERRORS } else { 0 };
        })?;
        cleared.and(failure.map_or(Ok(()), Err))
    }

    /// Durably changes the superblock in its own place. The log must hold no change to it.
    fn write_superblock(&self, volume: &mut Volume, edit: impl FnOnce(&mut [u8])) -> Result<()> {
        let (block, at) = volume.layout.superblock();
        volume.cache.read(block, Kind::Superblock)?;
        let (bytes, range) = (&mut volume.cache.buffer(block).bytes, at..at + SUPERBLOCK_BYTES);
        edit(&mut bytes[range.clone()]);
        Kind::Superblock.seal(&volume.layout, block, bytes);
        self.device.write(&[(SUPERBLOCK_AT, &bytes[range])])?;
        self.device.flush()
    }
}
