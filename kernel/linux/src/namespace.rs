//! The files that stand for namespaces (`namespaces(7)`). There is one of each kind, which every process is in.

use crate::file::{Kind, Object, OpenFile};
use crate::{Errno, Result};
use alloc::boxed::Box;
use linux_raw_sys::general::*;
use unikiln_hal::sync::{Rank, Shared, SpinLock};

/// Each one's flag for `clone`, and its name in `/proc`.
const KINDS: [(u32, &str); 7] = [
    (CLONE_NEWCGROUP, "cgroup"),
    (CLONE_NEWIPC, "ipc"),
    (CLONE_NEWNS, "mnt"),
    (CLONE_NEWNET, "net"),
    (CLONE_NEWPID, "pid"),
    (CLONE_NEWUSER, "user"),
    (CLONE_NEWUTS, "uts"),
];

pub struct Namespace {
    /// `CLONE_NEW*`.
    pub kind: u32,
    pub name: &'static str,
}

impl Object for Namespace {
    fn kind(&self) -> Kind {
        Kind::Anonymous(self.name)
    }
}

/// The namespace's one open file, so that its inode's number is the same for all who ask.
pub fn file(kind: u32) -> Result<Shared<OpenFile>> {
    static FILES: SpinLock<[Option<Shared<OpenFile>>; KINDS.len()]> =
        SpinLock::new(Rank::Descriptors, [const { None }; _]);
    let at = KINDS.iter().position(|known| known.0 == kind).ok_or(Errno::EINVAL)?;
    let open = || OpenFile::new(Box::new(Namespace { kind, name: KINDS[at].1 }), O_RDONLY, None);
    Ok(FILES.lock()[at].get_or_insert_with(open).clone())
}
