//! `/proc` and `/sys`, as a filesystem of the VFS. Nothing is stored: an inode's number says which entry of the table
//! it is, and for which process. A file's text is made when it is read from its start.
//!
//! The VFS calls in with no lock held, since finding a process may take that of `control`.

mod descriptors;
#[cfg(feature = "network")]
mod interfaces;
mod ipc;
mod links;
mod machine;
mod mem;
mod memory_use;
mod mounts;
#[cfg(feature = "network")]
mod network;
mod process;
mod settings;
mod table;

use crate::file::{Kind, Message, Object, OpenFile, buffers::Buffers};
use crate::process::{Process, find_process, find_thread};
use crate::sched::{Events, IN, OUT, WaitQueue, events_if};
use crate::time::SECOND;
use crate::{Errno, Outcome, Result, budget, errno::ensure, ids::Pid};
use alloc::{boxed::Box, format, string::String, vec::Vec};
pub use links::file_behind;
use linux_raw_sys::general::*;
pub use mounts::note_change as note_mount_change;
pub use table::FILESYSTEMS;
use table::{Content, ENTRIES};
use unikiln_fs::{Entry, FileSystem, Inode, Link, Mount, Nature, Stat, Time};
use unikiln_hal::sync::{AtomicU32, Rank, Shared, SpinLock};

/// Every process id and descriptor is below this.
const NUMBER_LIMIT: u32 = 1 << 24;

const MAX_SETTING_BYTES: usize = 4096;

#[derive(Clone, Copy)]
struct Node {
    entry: usize,
    pid: Pid,
    /// A descriptor, a thread or a CPU, by the folder.
    number: u32,
}

impl Node {
    fn of(inode: &Inode) -> Self {
        let field = |shift: u32| (inode.number() >> shift) as u32 % NUMBER_LIMIT;
        Self { entry: field(48) as usize - 1, pid: Pid(field(24)), number: field(0) }
    }

    /// A folder's entries come in the order of these, so a listing can go on while processes come and go.
    fn inode_number(self) -> u64 {
        (self.entry as u64 + 1) << 48 | u64::from(self.pid.0) << 24 | u64::from(self.number)
    }

    fn content(self) -> Content {
        ENTRIES[self.entry].1
    }

    fn mode(self) -> u32 {
        match self.content() {
            Content::Folder | Content::Each(_) => S_IFDIR | 0o555,
            Content::Link(_)
            | Content::Place(_)
            | Content::Program
            | Content::Descriptor
            | Content::Namespace(_) => S_IFLNK | 0o777,
            Content::PageMap => S_IFREG | 0o400,
            Content::Fixed(_) | Content::Text(_) | Content::Mounts(_) | Content::Details => S_IFREG | 0o444,
            Content::Number(_) | Content::Setting(..) => S_IFREG | 0o644,
            Content::Memory => S_IFREG | 0o600,
        }
    }

    fn process(self) -> Result<Shared<Process>> {
        find_process(self.pid).or(Err(Errno::ENOENT))
    }

    fn stat(self) -> Result<Stat> {
        let [uid, gid] =
            if self.pid == Pid::ZERO { [0; 2] } else { self.process()?.credentials().ids.map(|ids| ids[1]) };
        let now = Time { seconds: (unikiln_hal::time::realtime() / SECOND).cast_signed(), nanoseconds: 0 };
        Ok(Stat { links: 1, uid, gid, ..Stat::blank(self.inode_number(), self.mode(), now) })
    }

    /// The entries of the table that lie in this folder, with their names.
    fn children(self) -> impl Iterator<Item = (Self, &'static str)> {
        ENTRIES.iter().enumerate().filter_map(move |(entry, (path, _))| {
            let (_, name) = path.rsplit_once('/').filter(|(parent, _)| *parent == ENTRIES[self.entry].0)?;
            Some((Self { entry, ..self }, name))
        })
    }

    /// For an entry that stands for many: the one with the least number from `from` on, and that number.
    fn first_from(self, from: u32) -> Option<(Self, u32)> {
        let number = match self.content() {
            Content::Each(first) => first(self, from),
            Content::Descriptor | Content::Details => links::first_descriptor(self, from),
            _ => None,
        }?;
        let is_process = ENTRIES[self.entry].0.ends_with('%');
        Some((if is_process { Self { pid: Pid(number), ..self } } else { Self { number, ..self } }, number))
    }

    fn find(self, wanted: &[u8]) -> Option<Self> {
        let wanted = str::from_utf8(wanted).ok()?;
        self.children().find_map(|(child, name)| {
            let Some(prefix) = name.strip_suffix(['%', '#']) else {
                return (name == wanted).then_some(child);
            };
            let digits = wanted
                .strip_prefix(prefix)
                .filter(|digits| *digits == "0" || !digits.starts_with(['0', '+']))?;
            let number = digits.parse().ok()?;
            // Every thread has a folder beside those of the processes, which is not listed.
            if name == "%" && number != 0 && find_thread(Pid(number)).is_ok() {
                return Some(Self { pid: Pid(number), ..child });
            }
            child.first_from(number).filter(|first| first.1 == number).map(|first| first.0)
        })
    }
}

#[derive(Clone, Copy)]
pub enum Tree {
    Proc,
    Sys,
}

impl Tree {
    /// A new mount of it, not yet attached.
    pub fn mount(self) -> Mount {
        static PROC: Nature = Nature { name: "proc", magic: PROC_SUPER_MAGIC, is_generated: true };
        static SYS: Nature = Nature { name: "sysfs", magic: SYSFS_MAGIC, is_generated: true };
        let (top, nature) = match self {
            Self::Proc => ("proc", &PROC),
            Self::Sys => ("sys", &SYS),
        };
        let entry = ENTRIES.iter().position(|entry| entry.0 == top).unwrap_or(0);
        let root = Node { entry, pid: Pid::ZERO, number: 0 };
        Mount::new(
            Generated,
            nature,
            &Stat { links: 1, ..Stat::blank(root.inode_number(), root.mode(), Time::default()) },
        )
    }
}

struct Generated;

impl FileSystem for Generated {
    fn lookup(&self, folder: &Shared<Inode>, name: &[u8]) -> unikiln_fs::Result<Option<Shared<Inode>>> {
        let Some(node) = Node::of(folder).find(name) else { return Ok(None) };
        let stat = node.stat()?;
        let inode = folder.cached(stat.inode).map_or_else(|| folder.adopt(name, &stat), Ok)?;
        inode.refresh(|old| *old = Stat { device: old.device, ..stat });
        Ok(Some(inode))
    }

    fn list(
        &self,
        folder: &Inode,
        cookie: u64,
        take: &mut dyn FnMut(Entry<'_>) -> bool,
    ) -> unikiln_fs::Result<()> {
        let mut offer = |node: Node, name: &str| {
            let (inode, kind) = (node.inode_number(), (node.mode() >> 12) as u8);
            inode < cookie || take(Entry { inode, kind, name: name.as_bytes(), next: inode + 1 })
        };
        for (child, name) in Node::of(folder).children() {
            let goes_on = match name.strip_suffix(['%', '#']) {
                None => offer(child, name),
                Some(prefix) => {
                    let passed = cookie.saturating_sub(child.inode_number());
                    let from = if name == "%" { passed.div_ceil(NUMBER_LIMIT.into()) } else { passed };
                    let first = child.first_from(from.min(NUMBER_LIMIT.into()) as u32);
                    core::iter::successors(first, |last| child.first_from(last.1 + 1))
                        .all(|(node, number)| offer(node, &format!("{prefix}{number}")))
                }
            };
            if !goes_on {
                break;
            }
        }
        Ok(())
    }

    fn readlink(&self, link: &Inode, thread: u32) -> unikiln_fs::Result<Vec<u8>> {
        Ok(links::read(Node::of(link), Pid(thread))?)
    }

    fn follow(&self, link: &Inode, thread: u32) -> unikiln_fs::Result<Link> {
        Ok(links::follow(Node::of(link), Pid(thread))?)
    }
}

/// An open file of either tree, with its text as of its last read from the start.
struct Snapshot {
    node: Node,
    text: SpinLock<Option<Shared<Vec<u8>>>>,
    /// For a list of mounts: how many changes there had been when it was last read.
    known_changes: AtomicU32,
}

/// The process, if `inode` is its own folder.
pub fn process_of_folder(inode: &Inode) -> Option<Pid> {
    let node = inode.is_generated().then(|| Node::of(inode))?;
    match ENTRIES[node.entry].0 {
        "proc/%" => Some(node.pid),
        "proc/1" => Some(Pid::INIT),
        _ => None,
    }
}

/// `inode` is a regular file of either tree.
pub fn open(inode: &Inode) -> Result<Box<dyn Object>> {
    let node = Node::of(inode);
    if matches!(node.content(), Content::Memory) {
        return Ok(Box::new(mem::Memory::open(node)?));
    }
    Ok(Box::new(Snapshot {
        node,
        text: SpinLock::new(Rank::Leaf, None),
        known_changes: AtomicU32::new(mounts::changes()),
    }))
}

impl Object for Snapshot {
    fn kind(&self) -> Kind {
        Kind::Regular
    }

    fn read(&self, file: &OpenFile, to: &mut Buffers, message: &mut Message) -> Outcome {
        let start =
            message.position.map_or_else(|| *file.position.lock(), |given| given + message.done as u64);
        if let Content::PageMap = self.node.content() {
            let bytes = memory_use::read_page_map(self.node, start, to)?;
            if message.position.is_none() {
                *file.position.lock() = start + bytes as u64;
            }
            return Ok(bytes);
        }
        if start == 0 {
            self.known_changes.store(mounts::changes());
        }
        let kept = self.text.lock().clone().filter(|_| start > 0);
        let text = match (kept, self.node.content()) {
            (Some(text), _) => text,
            (None, Content::Text(generate) | Content::Mounts(generate) | Content::Setting(generate, _)) => {
                budget::ensure_room().and_then(|()| generate(self.node))?.into()
            }
            (None, Content::Details) => descriptors::details(self.node)?.into(),
            (None, Content::Number(number)) => Shared::new(format!("{}\n", number.value()).into()),
            (None, Content::Fixed(text)) => Shared::new(text.into()),
            (None, _) => return Err(Errno::EINVAL.into()),
        };
        *self.text.lock() = Some(text.clone());
        let rest = text.get(start as usize..).unwrap_or_default();
        let bytes = rest.len().min(to.len());
        to.store(0, &rest[..bytes])?;
        if message.position.is_none() {
            *file.position.lock() = start + bytes as u64;
        }
        Ok(bytes)
    }

    /// Each write is a whole new value.
    fn write(&self, _: &OpenFile, from: &mut Buffers, _: &Message) -> Outcome {
        ensure(from.len() <= MAX_SETTING_BYTES, Errno::EINVAL)?;
        let mut text = budget::zeroed(from.len())?;
        from.fetch(0, &mut text)?;
        match self.node.content() {
            _ if text.is_empty() => {}
            Content::Number(number) => number.set(settings::parse(&text)?)?,
            Content::Setting(_, set) => set(self.node, &text)?,
            _ => return Err(Errno::EINVAL.into()),
        }
        Ok(text.len())
    }

    fn readiness(&self) -> Events {
        let (Content::Mounts(_), changes) = (self.node.content(), mounts::changes()) else { return IN | OUT };
        IN | events_if(self.known_changes.load() != changes, POLLPRI | POLLERR)
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        matches!(self.node.content(), Content::Mounts(_)).then_some(&mounts::WATCHERS)
    }
}

/// Adds to a text whose length a program decides.
fn append(text: &mut Vec<u8>, parts: &[&[u8]]) -> Result<()> {
    text.try_reserve(parts.iter().map(|part| part.len()).sum())?;
    parts.iter().for_each(|part| text.extend_from_slice(part));
    Ok(())
}

/// The part of a C string before its NUL, as text.
fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}
