//! The table of inodes in memory.
//!
//! An inode is in `nodes` if it is new, changed or held. Any other is read from the image on each use,
//! so walking a large tree costs no memory. It leaves the table when nothing holds it and it is
//! either unchanged or without links.

use crate::contents::{Contents, PAGE};
use crate::erofs::{Extent, Image};
use crate::listing::Listing;
use crate::page::Page;
use crate::types::{Errno, Inode, Result, Stat, Time, Usage, ensure, spread};
use alloc::{borrow::Cow, boxed::Box, vec::Vec};
use hashbrown::HashTable;
use linux_raw_sys::errno::{EIO, ENOENT, ENOSPC};

#[derive(Clone)]
pub(crate) struct Node<P> {
    pub stat: Stat,
    pub contents: Contents<P>,
    pub upper: Upper,
    pub holds: u32,
    pub changed: bool,
    /// Made by `O_TMPFILE`, and so allowed a first link.
    pub awaits_link: bool,
}

/// What stands in for the extent of a folder or a symbolic link.
#[derive(Clone)]
pub(crate) enum Upper {
    Nothing,
    Listing(Listing),
    Target(Vec<u8>),
}

impl<P: Page> Node<P> {
    pub fn new(stat: Stat, lower: Extent, upper: Upper) -> Self {
        Self { stat, contents: Contents::new(lower), upper, holds: 0, changed: false, awaits_link: false }
    }
}

/// An array, because stable Rust can allocate a box fallibly only through a vector.
type Boxed<P> = Box<[Node<P>; 1]>;

fn rehash<P>(node: &Boxed<P>) -> u64 {
    spread(node[0].stat.inode.0)
}

pub struct FileSystem<P> {
    image: Image,
    nodes: HashTable<Boxed<P>>,
    last_inode: Inode,
    pub(crate) usage: Usage,
    pub(crate) now: fn() -> Time,
    /// The folders that the kernel fills by itself. No name can be made in them.
    pub mount_points: [Option<Inode>; 2],
}

impl<P: Page> FileSystem<P> {
    /// The writable layer takes at most `capacity_pages` pages, and as many new inodes.
    pub fn mount(image: &'static [u8], capacity_pages: u64, now: fn() -> Time) -> Result<Self> {
        let image = Image::parse(image)?;
        ensure(image.inode(image.root)?.0.is_folder(), EIO)?;
        let all = capacity_pages;
        let usage = Usage { pages: all, free_pages: all, inodes: all, free_inodes: all };
        Ok(Self {
            last_inode: image.last_inode(),
            image,
            nodes: HashTable::new(),
            usage,
            now,
            mount_points: [None; 2],
        })
    }

    pub fn root(&self) -> Inode {
        self.image.root
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub fn stat(&self, inode: Inode) -> Result<Stat> {
        let node = self.node(inode)?;
        let pages = node.contents.pages_in_memory() + node.contents.lower.block_count();
        // A page that was copied up is counted twice, which the size corrects for a file without holes.
        let most = node.stat.size.div_ceil(PAGE).max(node.contents.pages_in_memory());
        Ok(Stat { blocks: pages.min(most) * (PAGE / 512), ..node.stat })
    }

    /// Keeps an inode alive, even without links, until the matching [`Self::release`].
    pub fn hold(&mut self, inode: Inode) -> Result<()> {
        self.load(inode)?.holds += 1;
        Ok(())
    }

    pub fn release(&mut self, inode: Inode) {
        if let Some(node) = self.loaded_mut(inode) {
            node.holds = node.holds.saturating_sub(1);
        }
        self.forget_if_unused(inode);
    }

    pub(crate) fn loaded(&self, inode: Inode) -> Option<&Node<P>> {
        self.nodes.find(spread(inode.0), |node| node[0].stat.inode == inode).map(|node| &node[0])
    }

    fn loaded_mut(&mut self, inode: Inode) -> Option<&mut Node<P>> {
        self.nodes.find_mut(spread(inode.0), |node| node[0].stat.inode == inode).map(|node| &mut node[0])
    }

    pub(crate) fn node(&self, inode: Inode) -> Result<Cow<'_, Node<P>>> {
        self.loaded(inode)
            .map_or_else(|| self.read_node(inode).map(Cow::Owned), |node| Ok(Cow::Borrowed(node)))
    }

    /// The inode, about to be changed. Once this has succeeded for an inode, it always will.
    pub(crate) fn change(&mut self, inode: Inode) -> Result<&mut Node<P>> {
        let node = self.load(inode)?;
        node.changed = true;
        Ok(node)
    }

    /// Adds an inode with no links.
    pub(crate) fn add(&mut self, mode: u32, upper: Upper) -> Result<&mut Node<P>> {
        ensure(self.usage.free_inodes > 0, ENOSPC)?;
        let inode = Inode(self.last_inode.0 + 1);
        self.insert(Node::new(Stat::blank(inode, mode, (self.now)()), Extent::default(), upper))?;
        self.last_inode = inode;
        self.usage.free_inodes -= 1;
        self.change(inode)
    }

    pub(crate) fn forget_if_unused(&mut self, inode: Inode) {
        let Ok(entry) = self.nodes.find_entry(spread(inode.0), |node| node[0].stat.inode == inode) else {
            return;
        };
        let [node] = &**entry.get();
        if node.holds == 0 && (node.stat.links == 0 || !node.changed) {
            self.usage.free_pages += node.contents.pages_in_memory();
            self.usage.free_inodes += u64::from(inode.0 > self.image.last_inode().0);
            entry.remove();
        }
    }

    fn read_node(&self, inode: Inode) -> Result<Node<P>> {
        let was_new = inode.0 > self.image.last_inode().0 && inode.0 <= self.last_inode.0;
        ensure(!was_new, ENOENT)?;
        let (stat, lower) = self.image.inode(inode)?;
        Ok(Node::new(stat, lower, Upper::Nothing))
    }

    fn load(&mut self, inode: Inode) -> Result<&mut Node<P>> {
        if self.loaded(inode).is_none() {
            self.insert(self.read_node(inode)?)?;
        }
        self.loaded_mut(inode).ok_or(Errno(ENOENT))
    }

    fn insert(&mut self, node: Node<P>) -> Result<()> {
        self.nodes.try_reserve(1, rehash)?;
        let mut boxed = Vec::new();
        boxed.try_reserve_exact(1)?;
        boxed.push(node);
        let boxed: Boxed<P> = boxed.try_into().map_err(|_| Errno(ENOSPC))?;
        self.nodes.insert_unique(rehash(&boxed), boxed, rehash);
        Ok(())
    }
}
