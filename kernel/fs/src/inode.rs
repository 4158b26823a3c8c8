//! An inode in memory: its attributes, its bytes or names, and where it was last found.
//!
//! Every inode but a filesystem's root holds its parent. For folders these links form a tree even in a corrupt
//! filesystem, and `..` follows them. Dropping an inode frees its pages, and takes no lock before rank `Leaf`.

use crate::contents::Contents;
use crate::erofs::Extent;
use crate::filesystem::{Driver, Superblock};
use crate::handle::Handle;
use crate::layer::Upper;
use crate::types::{Key, Result, Stat, Time, copy_of};
use crate::{MOUNTS, SMP};
use alloc::vec::Vec;
use linux_raw_sys::general::S_IFDIR;
use unikiln_hal::sync::{AtomicBool, AtomicU32, Mutex, Rank, Shared, SpinGuard, SpinLock};

pub struct Inode {
    number: u64,
    kind: u32,
    /// A folder shares its count with the files that were found or made in it.
    pub(crate) superblock: Handle<Superblock>,
    pub(crate) changing: Mutex<()>,
    /// Held while its data or size goes to the disk.
    #[cfg(feature = "volumes")]
    pub(crate) flushing: Mutex<()>,
    state: SpinLock<State>,
    /// It has had several names at once.
    pub(crate) has_aliases: AtomicBool,
    pub(crate) watches: AtomicU32,
    /// How many mounts are attached here.
    pub(crate) covers: AtomicU32,
    /// As an `i32`: how many claim to write it or, below zero, to run it.
    #[cfg(feature = "mounts")]
    pub(crate) writers: AtomicU32,
    /// `F_SEAL_*`.
    #[cfg(feature = "mounts")]
    pub(crate) seals: AtomicU32,
}

pub(crate) struct State {
    pub stat: Stat,
    pub contents: Contents,
    pub upper: Upper,
    #[cfg(feature = "mounts")]
    pub attributes: Option<alloc::boxed::Box<crate::xattr::Attributes>>,
    #[cfg(feature = "volumes")]
    pub cache: Option<alloc::boxed::Box<crate::disk::Cache>>,
    pub parent: Option<Shared<Inode>>,
    /// Its name in `parent`. Without mounts only a folder keeps it, since nothing asks for a file's path.
    pub name: Vec<u8>,
    /// It differs from the image.
    pub is_changed: bool,
    /// It counts against the quota of inodes.
    pub is_counted: bool,
    /// Its pages may be in page tables.
    pub is_mapped: bool,
    /// It was made by `O_TMPFILE`, and so is allowed a first link.
    pub awaits_link: bool,
}

impl State {
    /// The attributes, about to be changed.
    pub fn touch(&mut self, now: Time) -> &mut Stat {
        (self.is_changed, self.stat.ctime) = (true, now);
        &mut self.stat
    }
}

impl Inode {
    /// An inode with no parent.
    pub(crate) fn new(superblock: Handle<Superblock>, stat: &Stat, lower: Extent) -> Shared<Self> {
        let state = State {
            stat: Stat { device: superblock.device, ..*stat },
            contents: Contents::new(lower),
            upper: Upper::Nothing,
            #[cfg(feature = "mounts")]
            attributes: None,
            #[cfg(feature = "volumes")]
            cache: None,
            parent: None,
            name: Vec::new(),
            is_changed: false,
            is_counted: false,
            is_mapped: false,
            awaits_link: false,
        };
        Shared::new(Self {
            number: stat.inode,
            kind: stat.kind(),
            superblock,
            changing: Mutex::new(Rank::Inode, ()),
            #[cfg(feature = "volumes")]
            flushing: Mutex::new(Rank::Inode, ()),
            state: SpinLock::new(Rank::Object, state),
            has_aliases: AtomicBool::new(stat.links > 1 && !stat.is_folder()),
            watches: AtomicU32::new(0),
            covers: AtomicU32::new(0),
            #[cfg(feature = "mounts")]
            writers: AtomicU32::new(0),
            #[cfg(feature = "mounts")]
            seals: AtomicU32::new(linux_raw_sys::general::F_SEAL_SEAL),
        })
    }

    /// A new inode in this folder. Nothing else knows it yet, so this takes no lock.
    pub(crate) fn new_child(
        self: &Shared<Self>,
        name: &[u8],
        stat: &Stat,
        lower: Extent,
    ) -> Result<Shared<Self>> {
        let superblock =
            if SMP && stat.is_folder() { self.superblock.split() } else { self.superblock.clone() };
        let mut child = Self::new(superblock, stat, lower);
        if (MOUNTS || stat.is_folder())
            && let Some(child) = Shared::get_mut(&mut child)
        {
            let state = child.state.get_mut();
            (state.parent, state.name) = (Some(self.clone()), copy_of(name)?);
        }
        Ok(child)
    }

    /// For a filesystem: its inode of that number, if it is in memory.
    pub fn cached(&self, number: u64) -> Option<Shared<Self>> {
        self.superblock.table.find(number)
    }

    /// For a filesystem: brings into memory the inode that `name` leads to in this folder.
    pub fn adopt(self: &Shared<Self>, name: &[u8], stat: &Stat) -> Result<Shared<Self>> {
        let child = self.new_child(name, stat, Extent::default())?;
        #[cfg(feature = "volumes")]
        child.start_cache();
        // Nothing can look up an inode that has no name.
        if name.is_empty() { Ok(child) } else { self.superblock.table.insert(child) }
    }

    /// For a filesystem: corrects the attributes in memory. `update` runs under a spin lock.
    pub fn refresh(&self, update: impl FnOnce(&mut Stat)) {
        update(&mut self.state().stat);
    }

    #[inline]
    pub fn number(&self) -> u64 {
        self.number
    }

    #[inline]
    pub fn key(&self) -> Key {
        Key { device: self.superblock.device, number: self.number }
    }

    /// One of the `S_IF*` values.
    #[inline]
    pub fn kind(&self) -> u32 {
        self.kind
    }

    #[inline]
    pub fn is_folder(&self) -> bool {
        self.kind == S_IFDIR
    }

    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        core::ptr::eq(self, other)
    }

    #[inline]
    pub fn is_generated(&self) -> bool {
        MOUNTS && self.superblock.nature.is_generated
    }

    pub fn stat(&self) -> Stat {
        let state = self.state();
        #[cfg(feature = "volumes")]
        if self.superblock.is_on_disk {
            let reserved = state.cache.as_ref().map_or(0, |cache| cache.reserved_blocks());
            return Stat { blocks: state.stat.blocks + reserved, ..state.stat };
        }
        Stat { blocks: state.contents.blocks(state.stat.size), ..state.stat }
    }

    pub fn size(&self) -> u64 {
        self.state().stat.size
    }

    pub(crate) fn links(&self) -> u32 {
        self.state().stat.links
    }

    pub(crate) fn parent(&self) -> Option<Shared<Self>> {
        self.state().parent.clone()
    }

    /// Records where the inode is to be found.
    pub(crate) fn set_place(&self, parent: &Shared<Self>, name: Vec<u8>) {
        let mut state = self.state();
        (state.parent, state.name) = (Some(parent.clone()), name);
    }

    /// Whether `self` is `inner`, or a folder above it.
    pub(crate) fn encloses(&self, inner: &Shared<Self>) -> bool {
        let mut next = Some(inner.clone());
        while let Some(inode) = next {
            if inode.is(self) {
                return true;
            }
            next = inode.parent();
        }
        false
    }

    #[inline]
    pub(crate) fn is_covered(&self) -> bool {
        MOUNTS && self.covers.load() > 0
    }

    /// For the inode table's own reference: whether the inode is in use, or something would be lost with it.
    pub(crate) fn must_stay(self: &mut Shared<Self>) -> bool {
        #[cfg(feature = "volumes")]
        if self.superblock.is_on_disk {
            return !self.is_idle_on_disk();
        }
        Shared::get_mut(self)
            .map(Self::state_mut)
            .is_none_or(|state| state.is_changed || state.contents.pages.count() > 0)
    }

    pub(crate) fn state_mut(&mut self) -> &mut State {
        self.state.get_mut()
    }

    #[inline]
    pub(crate) fn state(&self) -> SpinGuard<'_, State> {
        self.state.lock()
    }

    #[inline]
    pub(crate) fn driver(&self) -> &Driver {
        &self.superblock.driver
    }
}

impl Drop for Inode {
    fn drop(&mut self) {
        #[cfg(feature = "volumes")]
        if self.superblock.is_on_disk {
            self.leave_cache();
        }
        let state = self.state.get_mut();
        self.superblock.pages.give_back(state.contents.pages.count());
        self.superblock.inodes.give_back(state.is_counted.into());
        // Removed folders may hold each other in a chain of any length, and the kernel's stack is small.
        let mut parent = state.parent.take();
        while let Some(mut inode) = parent.and_then(Shared::into_inner) {
            parent = inode.state.get_mut().parent.take();
        }
    }
}
