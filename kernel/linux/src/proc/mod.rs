//! `/proc` and `/sys`. In the filesystem they are empty folders: a path that ends there unfound is looked up here.
//! Nothing is stored. An inode's number says which entry of the table it is, and for which process.

mod machine;
mod process;
mod table;

use crate::buffers::Buffers;
use crate::file::{FileId, Object};
use crate::task::ProcessId;
use crate::time::{SECOND, realtime};
use crate::{EXTENDED, Errno, Kernel, Result, errno::ensure};
use alloc::{format, vec::Vec};
use linux_raw_sys::general::*;
use table::{Content, ENTRIES};
use unikiln_fs::{At, Entry, Follow, Inode, Stat, Time, User};

const GENERATED: u64 = 1 << 63;
/// Set where a link to an open file has been followed, and the file has no inode.
const FOLLOWED: u64 = 1 << 62;

pub fn is_generated(inode: Inode) -> bool {
    EXTENDED && inode.0 & GENERATED != 0
}

#[derive(Clone, Copy, Default)]
struct Node {
    entry: usize,
    pid: u32,
    /// A descriptor, a thread or a processor, by the folder.
    number: u32,
}

impl Node {
    fn of(inode: Inode) -> Self {
        Self {
            entry: usize::from((inode.0 >> 48) as u8),
            pid: (inode.0 >> 24) as u32 & 0xff_ffff,
            number: inode.0 as u32 & 0xff_ffff,
        }
    }

    fn inode(self) -> Inode {
        Inode(GENERATED | (self.entry as u64) << 48 | u64::from(self.pid) << 24 | u64::from(self.number))
    }

    fn content(self) -> Content {
        ENTRIES[self.entry].1
    }

    fn kind(self) -> u32 {
        match self.content() {
            Content::Folder | Content::Each(_) => S_IFDIR,
            Content::Link(_) | Content::Descriptor => S_IFLNK,
            Content::Fixed(_) | Content::Text(_) => S_IFREG,
        }
    }

    /// `None` at the top.
    fn parent(self) -> Option<Self> {
        let (folder, _) = ENTRIES[self.entry].0.rsplit_once('/')?;
        let [pid, number] = [('%', self.pid), ('#', self.number)]
            .map(|(mark, value)| u32::from(folder.contains(mark)) * value);
        Some(Self { entry: ENTRIES.iter().position(|entry| entry.0 == folder)?, pid, number })
    }
}

pub struct OwnedEntry {
    node: Node,
    name: Vec<u8>,
    /// Entries come in the order of their inodes, so this stays good while processes come and go.
    pub next: u64,
}

impl OwnedEntry {
    pub fn borrowed(&self) -> Entry<'_> {
        Entry {
            inode: self.node.inode(),
            kind: (self.node.kind() >> 12) as u8,
            name: &self.name,
            next: self.next,
        }
    }
}

impl Kernel {
    /// For a lookup that failed in the filesystem with `error`.
    #[inline(never)]
    pub fn lookup_generated(&mut self, at: At, follow: Follow, error: Errno) -> Result<Inode> {
        let (folder, rest) = match at.path.first() {
            Some(&first) if first != b'/' && is_generated(at.folder) => (at.folder, at.path.to_vec()),
            _ if EXTENDED && error == Errno::ENOENT => self.fs.dead_end(at, follow).ok_or(error)?,
            _ => return Err(error),
        };
        let mut node = self.node_at(folder).ok_or(error)?;
        let mut path = &rest[..];
        while !path.is_empty() {
            let name = path.split(|&byte| byte == b'/').next().unwrap_or(path);
            let is_last = name.len() == path.len();
            path = &path[path.len().min(name.len() + 1)..];
            ensure(node.kind() == S_IFDIR, Errno::ENOTDIR)?;
            let next = match name {
                b"" | b"." => Some(node),
                b".." => node.parent(),
                _ => Some(
                    self.entries_of(node).iter().find(|entry| entry.name == name).ok_or(Errno::ENOENT)?.node,
                ),
            };
            let reached = match next {
                Some(link) if link.kind() == S_IFLNK && (!is_last || follow == Follow::Yes) => {
                    self.follow(link, at.user)?
                }
                Some(next) => next.inode(),
                None => self.fs.root(),
            };
            if path.is_empty() {
                return Ok(reached);
            }
            if !is_generated(reached) {
                // Going back and forth between the two could recurse without end.
                return Ok(self
                    .fs
                    .lookup(At { folder: reached, path: &[b"./", path].concat(), ..at }, follow)?);
            }
            node = Node::of(reached);
        }
        Ok(node.inode())
    }

    fn node_at(&self, folder: Inode) -> Option<Node> {
        if is_generated(folder) {
            return Some(Node::of(folder));
        }
        let name = ["proc", "sys"][self.fs.mount_points.iter().position(|&point| point == Some(folder))?];
        let entry = ENTRIES.iter().position(|entry| entry.0 == name)?;
        Some(Node { entry, ..Node::default() })
    }

    /// The type that `statfs` gives, for what is in `/proc` or `/sys`.
    pub fn generated_type(&self, inode: Inode) -> Option<u32> {
        let node = EXTENDED.then(|| self.node_at(inode)).flatten()?;
        Some(if ENTRIES[node.entry].0.starts_with("proc") { PROC_SUPER_MAGIC } else { SYSFS_MAGIC })
    }

    fn follow(&mut self, link: Node, user: User) -> Result<Inode> {
        if let Some(file) = self.described_file(link) {
            return Ok(self.files[file].inode.unwrap_or(Inode(link.inode().0 | FOLLOWED)));
        }
        let target = self.read_link(link.inode())?;
        let at = At { user, root: None, folder: link.parent().unwrap_or(link).inode(), path: &target };
        if target.starts_with(b"/") {
            Ok(self.fs.lookup(at, Follow::Yes)?)
        } else {
            self.lookup_generated(at, Follow::Yes, Errno::ENOENT)
        }
    }

    fn entries_of(&mut self, folder: Node) -> Vec<OwnedEntry> {
        let mut entries = Vec::new();
        for (entry, &(path, content)) in ENTRIES.iter().enumerate() {
            let Some((_, name)) =
                path.rsplit_once('/').filter(|(parent, _)| *parent == ENTRIES[folder.entry].0)
            else {
                continue;
            };
            let mut add = |node: Node, name: Vec<u8>| {
                entries.push(OwnedEntry { node, name, next: node.inode().0 & !GENERATED })
            };
            let numbers = match content {
                Content::Each(list) => list(self, folder),
                Content::Descriptor => process::descriptors(self, folder),
                _ => {
                    add(Node { entry, ..folder }, name.into());
                    continue;
                }
            };
            for number in numbers {
                let node = if name == "%" {
                    Node { entry, pid: number, number: 0 }
                } else {
                    Node { entry, number, ..folder }
                };
                add(node, format!("{}{number}", &name[..name.len() - 1]).into());
            }
        }
        entries
    }

    /// `None` for an ordinary folder.
    pub fn list_generated(&mut self, folder: Inode) -> Result<Option<Vec<OwnedEntry>>> {
        let Some(node) = EXTENDED.then(|| self.node_at(folder)).flatten() else { return Ok(None) };
        ensure(node.kind() == S_IFDIR, Errno::ENOTDIR)?;
        let dots = [(node, &b"."[..], 1), (node.parent().unwrap_or(node), b"..", 2)];
        let dots = dots.map(|(node, name, next)| OwnedEntry { node, name: name.into(), next });
        Ok(Some(dots.into_iter().chain(self.entries_of(node)).collect()))
    }

    pub fn stat(&mut self, inode: Inode) -> Result<Stat> {
        if !is_generated(inode) {
            return Ok(self.fs.stat(inode)?);
        }
        let (node, now) = (Node::of(inode), Time { seconds: (realtime() / SECOND) as i64, nanoseconds: 0 });
        let owner = if node.pid == 0 {
            User::ROOT
        } else {
            self.processes[self.process_in(node)?].credentials.effective()
        };
        let access = [(S_IFDIR, 0o555), (S_IFLNK, 0o777)]
            .iter()
            .find(|(kind, _)| *kind == node.kind())
            .map_or(0o444, |pair| pair.1);
        Ok(Stat { links: 1, uid: owner.uid, gid: owner.gid, ..Stat::blank(inode, node.kind() | access, now) })
    }

    pub fn read_link(&mut self, inode: Inode) -> Result<Vec<u8>> {
        if !is_generated(inode) {
            return Ok(self.fs.readlink(inode)?.to_vec());
        }
        let node = Node::of(inode);
        match node.content() {
            Content::Link(target) => target(self, node),
            Content::Descriptor => {
                self.described_file(node).map(|file| process::describe(self, file)).ok_or(Errno::ENOENT)
            }
            _ => Err(Errno::EINVAL),
        }
    }

    /// The open file that a followed link leads to, where it has no inode.
    pub fn file_behind(&self, inode: Inode) -> Option<FileId> {
        (is_generated(inode) && inode.0 & FOLLOWED != 0).then(|| self.described_file(Node::of(inode)))?
    }

    fn described_file(&self, node: Node) -> Option<FileId> {
        let process = self.process_in(node).ok().filter(|_| matches!(node.content(), Content::Descriptor))?;
        self.processes[process].descriptors.file(node.number as usize)
    }

    fn process_in(&self, node: Node) -> Result<ProcessId> {
        self.find_process(node.pid as i32).map_err(|_| Errno::ENOENT)
    }

    /// Everything here is read-only.
    pub fn check_open(&mut self, inode: Inode, flags: u32) -> Result<Inode> {
        let kind = Node::of(inode).kind();
        ensure(kind == S_IFDIR || flags & O_DIRECTORY == 0, Errno::ENOTDIR)?;
        if self.file_behind(inode).is_none() && flags & O_PATH == 0 {
            ensure(kind != S_IFLNK, Errno::ELOOP)?;
            ensure(
                flags & O_ACCMODE == O_RDONLY,
                if kind == S_IFDIR { Errno::EISDIR } else { Errno::EACCES },
            )?;
        }
        Ok(inode)
    }

    #[inline(never)]
    pub fn read_generated(&mut self, id: FileId, to: &mut Buffers, position: Option<u64>) -> Result {
        let (node, start) = (
            Node::of(self.files[id].inode.ok_or(Errno::EBADF)?),
            position.unwrap_or(self.files[id].position),
        );
        if start == 0 {
            self.files[id].object = Object::Generated(match node.content() {
                Content::Fixed(text) => text.into(),
                Content::Text(generate) => generate(self, node)?,
                _ => return Err(Errno::EISDIR),
            });
        }
        let file = &mut self.files[id];
        let Object::Generated(text) = &file.object else { return Ok(0) };
        let rest = text.get(start as usize..).unwrap_or_default();
        let bytes = rest.len().min(to.len());
        to.store(0, &rest[..bytes])?;
        file.position += if position.is_none() { bytes as u64 } else { 0 };
        Ok(bytes)
    }
}
