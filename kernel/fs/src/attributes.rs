//! Changing an inode's mode, owner and times.

#[cfg(not(feature = "mounts"))]
use crate::FileSystem;
use crate::Location;
use crate::hooks::now;
use crate::permission::MODE_BITS;
use crate::types::{Result, Stat, Time, User, ensure};
use linux_raw_sys::errno::{EINVAL, EOPNOTSUPP, EPERM};
use linux_raw_sys::general::{IN_ATTRIB, S_IFLNK, S_ISGID, S_ISUID, S_IXGRP, UTIME_NOW, UTIME_OMIT, W_OK};

const KEEP: u32 = u32::MAX;

impl Location {
    pub fn chmod(&self, user: User<'_>, mode: u32) -> Result<()> {
        self.change(&|stat| {
            ensure(stat.kind() != S_IFLNK, EOPNOTSUPP)?;
            ensure(user.owns(stat), EPERM)?;
            let allowed = if user.acts_for_group(stat.gid) { MODE_BITS } else { MODE_BITS & !S_ISGID };
            stat.mode = stat.kind() | mode & allowed;
            Ok(())
        })
    }

    /// An id of `u32::MAX` is left as it is.
    pub fn chown(&self, user: User<'_>, uid: u32, gid: u32) -> Result<()> {
        self.change(&|stat| {
            let lost_bits = match stat.mode & S_IXGRP {
                _ if stat.is_folder() => 0,
                0 if user.acts_for_group(stat.gid) => stat.mode & S_ISUID,
                _ => stat.mode & (S_ISUID | S_ISGID),
            };
            ensure(user.owns(stat) || (uid == KEEP && gid == KEEP && lost_bits == 0), EPERM)?;
            let (uid, gid) =
                (if uid == KEEP { stat.uid } else { uid }, if gid == KEEP { stat.gid } else { gid });
            ensure(
                (uid == stat.uid || user.is_root()) && (gid == stat.gid || user.acts_for_group(gid)),
                EPERM,
            )?;
            (stat.uid, stat.gid, stat.mode) = (uid, gid, stat.mode & !lost_bits);
            Ok(())
        })
    }

    /// Sets the access and modification times. Nanoseconds may be `UTIME_NOW` or `UTIME_OMIT`.
    pub fn utimens(&self, user: User<'_>, times: [Time; 2]) -> Result<()> {
        let nanoseconds = times.map(|time| time.nanoseconds);
        ensure(nanoseconds.iter().all(|&n| matches!(n, ..1_000_000_000 | UTIME_NOW | UTIME_OMIT)), EINVAL)?;
        if nanoseconds == [UTIME_OMIT; 2] {
            return Ok(());
        }
        self.change(&|stat| {
            if !user.owns(stat) {
                ensure(nanoseconds == [UTIME_NOW; 2], EPERM)?;
                user.may(W_OK, stat)?;
            }
            for (field, time) in [(&mut stat.atime, times[0]), (&mut stat.mtime, times[1])] {
                match time.nanoseconds {
                    UTIME_OMIT => {}
                    UTIME_NOW => *field = stat.ctime,
                    _ => *field = time,
                }
            }
            Ok(())
        })
    }

    /// `edit` is given a copy of the attributes, whose `ctime` is the present.
    fn change(&self, edit: &dyn Fn(&mut Stat) -> Result<()>) -> Result<()> {
        self.may_change()?;
        let _changing = self.changing.lock();
        let mut new = Stat { ctime: now(), ..self.stat() };
        edit(&mut new)?;
        self.driver().set_attributes(self, &new)?;
        let mut state = self.state();
        let stat = state.touch(new.ctime);
        (stat.mode, stat.uid, stat.gid, stat.atime, stat.mtime) =
            (new.mode, new.uid, new.gid, new.atime, new.mtime);
        drop(state);
        self.announce(IN_ATTRIB);
        Ok(())
    }
}
