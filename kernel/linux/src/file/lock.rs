//! Locks on ranges of files, as `fcntl` sets them. One owner's locks on a file never overlap or touch.

use super::FileId;
use crate::Kernel;
use crate::task::ProcessId;
use unikiln_fs::Inode;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Process(ProcessId),
    File(FileId),
}

#[derive(Clone, Copy)]
pub struct RecordLock {
    pub inode: Inode,
    pub owner: Owner,
    pub start: u64,
    pub end: u64,
    /// `F_RDLCK`, `F_WRLCK`, or in a request `F_UNLCK`.
    pub kind: u32,
}

impl Kernel {
    pub fn conflicting_lock(&self, wanted: RecordLock) -> Option<RecordLock> {
        use linux_raw_sys::general::{F_UNLCK, F_WRLCK};
        self.record_locks.iter().copied().find(|held| {
            let overlaps = held.inode == wanted.inode && held.start < wanted.end && wanted.start < held.end;
            overlaps
                && held.owner != wanted.owner
                && wanted.kind != F_UNLCK
                && [held.kind, wanted.kind].contains(&F_WRLCK)
        })
    }

    pub fn set_record_lock(&mut self, mut new: RecordLock) {
        for old in core::mem::take(&mut self.record_locks) {
            if old.inode != new.inode || old.owner != new.owner || old.end < new.start || new.end < old.start
            {
                self.record_locks.push(old);
            } else if old.kind == new.kind {
                (new.start, new.end) = (new.start.min(old.start), new.end.max(old.end));
            } else {
                let parts = [RecordLock { end: new.start, ..old }, RecordLock { start: new.end, ..old }];
                self.record_locks.extend(parts.into_iter().filter(|part| part.start < part.end));
            }
        }
        if new.kind != linux_raw_sys::general::F_UNLCK {
            self.record_locks.push(new);
        }
        self.wake_sleepers();
    }

    /// Those on one file, or on all.
    #[inline]
    pub fn release_record_locks(&mut self, owner: Owner, inode: Option<Inode>) {
        if !self.record_locks.is_empty() {
            self.record_locks
                .retain(|lock| lock.owner != owner || inode.is_some_and(|inode| inode != lock.inode));
            self.wake_sleepers();
        }
    }
}
