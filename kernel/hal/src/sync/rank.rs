//! The order in which locks are taken.

/// A lock's place in the order, outermost first. A CPU may wait only for a lock that comes after all that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    // The ranks of a `Mutex`.
    /// An io_uring or an AIO context, whose operations may do whatever a system call does.
    Ring,
    Control,
    FilePosition,
    Rename,
    /// Several may be held, parent first.
    Inode,
    /// Held while a volume's commit is written.
    Journal,
    Volume,

    // The ranks of a `SpinLock`.
    Descriptors,
    Regions,
    /// A pipe, a socket, an inode's pages, or the like.
    Object,
    Shard,
    Device,
    PageTable,
    Watchers,
    FutexBucket,
    Signals,
    Thread,
    Alarms,
    RunQueue,
    /// For a lock under which the kernel takes no other. It may still print and allocate.
    Leaf,
    Console,
    Heap,
    /// The kernel's own page tables, which the heap extends.
    KernelMap,
    Frames,
}

impl Rank {
    pub(super) const fn is_sleeping(self) -> bool {
        (self as u8) <= Self::Volume as u8
    }
}
