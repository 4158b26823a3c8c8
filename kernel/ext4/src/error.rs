//! Why an operation failed.

use core::fmt;
use linux_raw_sys::errno::{EAGAIN, EIO, ENOMEM, EOPNOTSUPP, EUCLEAN};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// An ordinary refusal, with the error number that Linux gives.
    Errno(u32),
    /// The running transaction is full, or holds space that is needed. Commit it, and repeat the call.
    MustCommit,
    /// This block of metadata is not in memory. It never leaves [`crate::with_unlocked_reads`].
    MustRead(u64),
    /// The device failed.
    Io,
    /// Names the structure that is damaged.
    Damaged(&'static str),
    /// Names a feature that the volume has and this crate lacks, as `mke2fs` spells it.
    Unsupported(&'static str),
    /// Names a feature that this crate needs and the volume lacks.
    Lacks(&'static str),
    NotExt4,
}

pub type Result<T> = core::result::Result<T, Error>;

impl Error {
    pub fn errno(self) -> u32 {
        match self {
            Self::Errno(errno) => errno,
            Self::MustCommit | Self::MustRead(_) => EAGAIN,
            Self::Io => EIO,
            Self::Damaged(_) | Self::NotExt4 => EUCLEAN,
            Self::Unsupported(_) | Self::Lacks(_) => EOPNOTSUPP,
        }
    }
}

/// Completes a sentence that starts with the volume's name.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Damaged(what) => write!(f, "is damaged ({what}): repair it with e2fsck"),
            Self::Unsupported(feature) => write!(f, "uses {feature}, which this kernel lacks"),
            Self::Lacks(feature) => write!(f, "lacks the feature {feature}, which this kernel needs"),
            Self::NotExt4 => f.write_str("holds no ext4 filesystem"),
            Self::Io => f.write_str("is on a device that failed"),
            Self::Errno(ENOMEM) => f.write_str("needs more memory"),
            other => write!(f, "gave error {}", other.errno()),
        }
    }
}

impl From<alloc::collections::TryReserveError> for Error {
    fn from(_: alloc::collections::TryReserveError) -> Self {
        Self::Errno(ENOMEM)
    }
}

impl From<hashbrown::TryReserveError> for Error {
    fn from(_: hashbrown::TryReserveError) -> Self {
        Self::Errno(ENOMEM)
    }
}

pub(crate) fn ensure(condition: bool, errno: u32) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Errno(errno)) }
}

/// Fails with [`Error::Damaged`] unless the condition holds.
pub(crate) fn intact(condition: bool, what: &'static str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Damaged(what)) }
}
