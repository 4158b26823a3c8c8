//! The tree of mounts, and how a walk crosses it. There is one tree: mounts have no namespaces, and do not propagate.
//!
//! An attached mount and its parent hold each other. Every other reference to it is a `Location`, so its count says
//! whether it is busy. A filesystem is freed with its last mount, which may outlive its detachment.

mod change;

pub use change::WhenBusy;

use crate::erofs::Extent;
use crate::filesystem::Superblock;
use crate::handle::Handle;
use crate::{FileSystem, Inode, Location, Nature, Stat};
use alloc::vec::Vec;
use unikiln_hal::sync::{AtomicU32, PerCpu, Rank, Shared, SpinLock};

/// Device numbers have major 0, as Linux's filesystems without a device do. The root's is 1, and 2 is for pipes and
/// sockets.
pub fn new_device() -> u32 {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let minor = match COUNT.fetch_add(1) {
        0 => 1,
        count => count.wrapping_add(2),
    };
    minor & 0xff | (minor & !0xff) << 12
}

/// A filesystem's own root, which all its mounts share.
struct Tree(Shared<Inode>);

impl Drop for Tree {
    fn drop(&mut self) {
        // A disk's dirty files stay in its table, where write-back can still reach them.
        #[cfg(feature = "volumes")]
        if self.0.superblock.is_on_disk {
            return;
        }
        crate::layer::dismantle(&self.0);
        self.0.superblock.table.clear();
    }
}

/// Nothing that holds a mount may be dropped under this lock.
#[derive(Default)]
struct Links {
    /// Where it is attached.
    point: Option<Location>,
    /// Each with the inode that it covers, oldest first. These handles are never cloned, only split.
    children: Vec<(Shared<Inode>, Mount)>,
    /// It is the first mount, or hangs from it.
    is_attached: bool,
}

struct Inner {
    id: u32,
    tree: Shared<Tree>,
    /// For a bind mount, any inode of the tree.
    root: Shared<Inode>,
    flags: AtomicU32,
    /// How many files are open for writing, by the CPU that opened them.
    writers: PerCpu<AtomicU32>,
    links: SpinLock<Links>,
}

#[derive(Clone)]
pub struct Mount(Handle<Inner>);

impl Mount {
    /// A mount of a new filesystem, not yet attached. `root` describes its root folder.
    pub fn new(filesystem: impl FileSystem + 'static, nature: &'static Nature, root: &Stat) -> Self {
        Self::of(Inode::new(Superblock::new(filesystem, nature, 0, 0), root, Extent::default()))
    }

    pub(crate) fn of(root: Shared<Inode>) -> Self {
        Self::showing(Shared::new(Tree(root.clone())), root, 0)
    }

    pub(crate) fn first(root: Shared<Inode>) -> Location {
        let mount = Self::of(root);
        mount.0.links.lock().is_attached = true;
        mount.root()
    }

    fn showing(tree: Shared<Tree>, root: Shared<Inode>, flags: u32) -> Self {
        static LAST_ID: AtomicU32 = AtomicU32::new(0);
        let (flags, writers) = (AtomicU32::new(flags), PerCpu::from_fn(|_| AtomicU32::new(0)));
        let links = SpinLock::new(Rank::Leaf, Links::default());
        Self(Handle::new(Shared::new(Inner {
            id: LAST_ID.fetch_add(1).wrapping_add(1),
            tree,
            root,
            flags,
            writers,
            links,
        })))
    }

    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        core::ptr::eq(&*self.0, &*other.0)
    }

    pub(crate) fn split(&self) -> Self {
        Self(self.0.split())
    }

    pub fn id(&self) -> u32 {
        self.0.id
    }

    /// `MS_RDONLY`, `MS_NOSUID`, `MS_NODEV` and `MS_NOEXEC`.
    #[inline]
    pub fn flags(&self) -> u32 {
        self.0.flags.load()
    }

    pub fn nature(&self) -> &'static Nature {
        self.0.root.superblock.nature
    }

    pub fn magic(&self) -> u32 {
        self.nature().magic
    }

    pub fn root(&self) -> Location {
        Location { mount: self.clone(), inode: self.0.root.clone() }
    }

    /// Where it is attached. The first mount has no such place.
    pub fn point(&self) -> Option<Location> {
        self.0.links.lock().point.clone()
    }

    /// The path of its root within its filesystem, which is `/` but for a bind mount.
    pub fn root_path(&self) -> crate::Result<Vec<u8>> {
        let whole = Self::showing(self.0.tree.clone(), self.0.tree.0.clone(), 0).root();
        Location { mount: whole.mount.clone(), inode: self.0.root.clone() }.path(&whole).map(|path| path.text)
    }

    #[inline]
    pub(crate) fn writers(&self, cpu: u8) -> &AtomicU32 {
        self.0.writers.of(cpu.into())
    }

    fn child_on(&self, inode: &Inode) -> Option<Self> {
        self.0.links.lock().children.iter().find(|(point, _)| point.is(inode)).map(|(_, child)| child.split())
    }
}

impl Location {
    pub fn is_mount_root(&self) -> bool {
        self.is(&self.mount.0.root)
    }

    /// Moves to the root of the topmost mount that covers this place.
    #[inline]
    pub(crate) fn enter_mounts(&mut self) {
        while self.is_covered()
            && let Some(mount) = self.mount.child_on(self)
        {
            *self = Self { inode: mount.0.root.clone(), mount };
        }
    }

    /// Moves from the root of a mount to the place that it covers, as often as it can. Gives whether there is no way
    /// further up: it has reached `root`, or the top of a tree of mounts.
    pub(crate) fn leave_mounts(&mut self, root: &Self) -> bool {
        while self != root && self.is_mount_root() {
            let Some(point) = self.mount.point() else { return true };
            *self = point;
        }
        self == root
    }

    pub(crate) fn is_inside_mount(&self) -> bool {
        let Inner { root, tree, .. } = &*self.mount.0;
        root.is(&tree.0) || root.encloses(&self.inode)
    }
}
