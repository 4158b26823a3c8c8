//! The numbers by which programs name things.

use core::fmt;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The id of a thread, a process, a process group or a session. They share one range of numbers, as on Linux.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Pid(pub u32);

impl Pid {
    /// As an argument this is the caller. As a terminal's session or foreground group it is nobody.
    pub const ZERO: Self = Self(0);
    /// There is no process 1, whose signals Linux treats specially. The kernel does its work, and reaps orphans.
    pub const INIT: Self = Self(1);
    /// The image's program. The machine ends with it.
    pub const FIRST: Self = Self(2);
    /// The agent of `unikiln run`, in a boot that has one.
    pub const AGENT: Self = Self(3);

    /// Whether a program passed a negative number, which is never an id.
    pub fn is_negative(self) -> bool {
        self.0.cast_signed() < 0
    }
}

impl fmt::Display for Pid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A file descriptor, as the program passed it. It may be negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Fd(pub i32);

impl Fd {
    /// In place of a folder's descriptor: the working folder.
    pub const CWD: Self = Self(linux_raw_sys::general::AT_FDCWD);

    /// Its place in a descriptor table. A negative descriptor lies past the end of any.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0.cast_unsigned() as usize
    }
}
