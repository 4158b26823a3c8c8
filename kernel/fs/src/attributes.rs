//! Changing an inode's mode, owner and times.

use crate::node::FileSystem;
use crate::page::Page;
use crate::permission::MODE_BITS;
use crate::types::{Inode, Result, Stat, Time, User, ensure};
use linux_raw_sys::errno::{EINVAL, EOPNOTSUPP, EPERM};
use linux_raw_sys::general::{S_IFLNK, S_ISGID, S_ISUID, S_IXGRP, UTIME_NOW, UTIME_OMIT, W_OK};

const KEEP: u32 = u32::MAX;

impl<P: Page> FileSystem<P> {
    pub fn chmod(&mut self, user: User, inode: Inode, mode: u32) -> Result<()> {
        let stat = self.stat(inode)?;
        ensure(stat.kind() != S_IFLNK, EOPNOTSUPP)?;
        ensure(user.owns(&stat), EPERM)?;
        let allowed = if user.acts_for_group(stat.gid) { MODE_BITS } else { MODE_BITS & !S_ISGID };
        self.change_stat(inode)?.mode = stat.kind() | mode & allowed;
        Ok(())
    }

    /// An id of `u32::MAX` is left as it is.
    pub fn chown(&mut self, user: User, inode: Inode, uid: u32, gid: u32) -> Result<()> {
        let old = self.stat(inode)?;
        let lost_bits = match old.mode & S_IXGRP {
            _ if old.is_folder() => 0,
            0 if user.acts_for_group(old.gid) => old.mode & S_ISUID,
            _ => old.mode & (S_ISUID | S_ISGID),
        };
        ensure(user.owns(&old) || (uid == KEEP && gid == KEEP && lost_bits == 0), EPERM)?;
        let (uid, gid) = (if uid == KEEP { old.uid } else { uid }, if gid == KEEP { old.gid } else { gid });
        ensure((uid == old.uid || user.is_root()) && (gid == old.gid || user.acts_for_group(gid)), EPERM)?;
        let stat = self.change_stat(inode)?;
        (stat.uid, stat.gid, stat.mode) = (uid, gid, old.mode & !lost_bits);
        Ok(())
    }

    /// Sets the access and modification times. Nanoseconds may be `UTIME_NOW` or `UTIME_OMIT`.
    pub fn utimens(&mut self, user: User, inode: Inode, times: [Time; 2]) -> Result<()> {
        let old = self.stat(inode)?;
        let nanoseconds = times.map(|time| time.nanoseconds);
        ensure(nanoseconds.iter().all(|&n| matches!(n, ..1_000_000_000 | UTIME_NOW | UTIME_OMIT)), EINVAL)?;
        match nanoseconds {
            [UTIME_OMIT, UTIME_OMIT] => return Ok(()),
            [UTIME_NOW, UTIME_NOW] if !user.owns(&old) => user.may(W_OK, &old)?,
            _ => ensure(user.owns(&old), EPERM)?,
        }
        let stat = self.change_stat(inode)?;
        for (field, time) in [(&mut stat.atime, times[0]), (&mut stat.mtime, times[1])] {
            match time.nanoseconds {
                UTIME_OMIT => {}
                UTIME_NOW => *field = stat.ctime,
                _ => *field = time,
            }
        }
        Ok(())
    }

    fn change_stat(&mut self, inode: Inode) -> Result<&mut Stat> {
        let now = (self.now)();
        let stat = &mut self.change(inode)?.stat;
        stat.ctime = now;
        Ok(stat)
    }
}
