//! What a filesystem implements, and the superblock that the VFS keeps for each.

use crate::handle::Handle;
use crate::quota::Quota;
use crate::table::InodeTable;
use crate::types::{Entry, Errno, Result, Stat, Usage};
use crate::{Inode, Location};
use alloc::vec::Vec;
use linux_raw_sys::errno::EPERM;
use unikiln_hal::sync::{Mutex, Rank, Shareable, Shared};

/// The names and attributes in one filesystem.
///
/// The VFS has checked permissions and kinds before it calls, and never passes `.`, `..` or a name that is too long.
/// It calls the methods that change something with the `Mutex` of each folder and victim held, and afterwards updates
/// link counts and times in the inodes. No spin lock is held, so any method may park.
pub trait FileSystem: Shareable {
    /// Gets the inode from [`Inode::cached`], or else [`Inode::adopt`]. The folder's `Mutex` may be free, so the
    /// filesystem itself keeps the name from being removed in between.
    fn lookup(&self, folder: &Shared<Inode>, name: &[u8]) -> Result<Option<Shared<Inode>>>;

    /// Offers `take` the entries from `cookie` on, until it declines one. Cookies start at 2.
    fn list(&self, folder: &Inode, cookie: u64, take: &mut dyn FnMut(Entry<'_>) -> bool) -> Result<()>;

    /// `thread` is the id of the thread that asks.
    fn readlink(&self, link: &Inode, thread: u32) -> Result<Vec<u8>>;

    fn follow(&self, link: &Inode, thread: u32) -> Result<Link> {
        self.readlink(link, thread).map(Link::Path)
    }

    /// Makes an inode like `stat`, but for its number. `target` is a symbolic link's. An empty name makes an inode that
    /// no folder lists. `EEXIST` if the name has been taken since it was looked up.
    fn create(
        &self,
        _folder: &Shared<Inode>,
        _name: &[u8],
        _stat: &Stat,
        _target: &[u8],
    ) -> Result<Shared<Inode>> {
        Err(Errno(EPERM))
    }

    /// `EEXIST` as for `create`.
    fn link(&self, _new: Named<'_>) -> Result<()> {
        Err(Errno(EPERM))
    }

    /// Removes the name of a file or of an empty folder.
    fn unlink(&self, _victim: Named<'_>) -> Result<()> {
        Err(Errno(EPERM))
    }

    /// Gives `old`'s inode the name `new`, which `replaced` may have now.
    fn rename(&self, _old: Named<'_>, _new: Named<'_>, _replaced: Option<&Shared<Inode>>) -> Result<()> {
        Err(Errno(EPERM))
    }

    /// Makes each name lead to the other's inode.
    fn exchange(&self, _one: Named<'_>, _other: Named<'_>) -> Result<()> {
        Err(Errno(EPERM))
    }

    /// Stores a new mode, owner and times.
    fn set_attributes(&self, _inode: &Inode, _stat: &Stat) -> Result<()> {
        Ok(())
    }

    /// `None` if the filesystem is in memory, where the VFS does the counting.
    fn usage(&self) -> Option<Usage> {
        None
    }

    /// Where the data of its files is, if that is on a disk.
    #[cfg(feature = "volumes")]
    fn store(&self) -> Option<&dyn crate::Store> {
        None
    }
}

/// An inode, and a name for it in a folder.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    pub folder: &'a Shared<Inode>,
    pub name: &'a [u8],
    pub inode: &'a Shared<Inode>,
}

/// Where a symbolic link leads.
pub enum Link {
    Path(Vec<u8>),
    /// Straight to an inode, which may have no path, as the links in `/proc/PID/fd` do.
    Jump(Location),
    /// To something that has no inode, such as a pipe. The walk ends at the link.
    Itself,
}

/// What kind of filesystem it is.
pub struct Nature {
    /// As `/proc/mounts` gives it.
    pub name: &'static str,
    /// As `statfs` gives it.
    pub magic: u32,
    /// The kernel makes up its files, and nothing can change them. The VFS holds no lock when it calls it.
    pub is_generated: bool,
}

/// Without mounts there is one filesystem, and calls to it are direct.
#[cfg(feature = "mounts")]
pub(crate) type Driver = dyn FileSystem;
#[cfg(not(feature = "mounts"))]
pub(crate) type Driver = crate::layer::Layer;

/// The VFS's record of one filesystem, which all its inodes and mounts share.
pub(crate) struct Superblock<D: ?Sized = Driver> {
    pub device: u32,
    pub nature: &'static Nature,
    pub table: InodeTable,
    /// While it is held, no folder changes its parent.
    pub rename: Mutex<()>,
    pub pages: Quota,
    pub inodes: Quota,
    #[cfg(feature = "volumes")]
    pub is_on_disk: bool,
    pub driver: D,
}

impl Superblock {
    /// Files in memory may take `pages` pages and `inodes` inodes.
    pub fn new(
        #[cfg(feature = "mounts")] driver: impl FileSystem + 'static,
        #[cfg(not(feature = "mounts"))] driver: Driver,
        nature: &'static Nature,
        pages: u64,
        inodes: u64,
    ) -> Handle<Self> {
        Handle::<Self>::new(Shared::new(Superblock {
            device: crate::mount::new_device(),
            nature,
            table: InodeTable::new(),
            rename: Mutex::new(Rank::Rename, ()),
            pages: Quota::new(pages),
            inodes: Quota::new(inodes),
            #[cfg(feature = "volumes")]
            is_on_disk: driver.store().is_some(),
            driver,
        }))
    }
}
