//! Uses a volume as a kernel would, by paths, and describes all that it holds.
//!
//! Every block of data is filled with one stamp, which says for what file and place it was written, and when.

use crate::disk::Disk;
use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::sync::Arc;
use unikiln_ext4::*;

pub const FILE: u32 = 0o100644;
pub const FOLDER: u32 = 0o040755;
pub const LINK: u32 = 0o120777;

/// The file's owner (which is unique to it), the logical block, and a count of writes.
pub type Stamp = [u32; 3];

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub stat: Stat,
    pub target: Vec<u8>,
    pub attributes: BTreeMap<Vec<u8>, Vec<u8>>,
    /// By logical block, for those that are not zeros.
    pub stamps: BTreeMap<u64, Stamp>,
}

pub type Tree = BTreeMap<String, Node>;

/// What a commit made durable, and how many events the disk had seen when it began and ended.
pub struct Commit {
    pub tree: Tree,
    pub events: std::ops::Range<usize>,
}

pub struct Driver {
    pub disk: Arc<Disk>,
    pub volume: Volume,
    pub journal: Journal,
    /// `Some` to keep a history.
    pub commits: Option<Vec<Commit>>,
    pub serial: u32,
}

pub fn options() -> Options {
    let clock = || Time { seconds: 1_700_000_000, nanoseconds: 123_456_789 };
    Options { read_only: false, cache_bytes: 512 << 10, clock, crc32c }
}

pub fn stamped(stamp: Stamp, bytes: u64) -> Vec<u8> {
    [stamp[0], stamp[1], stamp[2], !0].map(u32::to_le_bytes).as_flattened().repeat(bytes as usize / 16)
}

/// `None` for zeros.
pub fn stamp_of(block: &[u8]) -> Option<Stamp> {
    assert!(block[16..] == block[..block.len() - 16], "a block holds what was never written to it");
    Some([0, 4, 8].map(|at| u32::from_le_bytes(block[at..at + 4].try_into().unwrap())))
        .filter(|_| block[12] != 0)
}

impl Driver {
    pub fn open(disk: &Arc<Disk>) -> Self {
        Self::open_with(disk, options()).unwrap()
    }

    pub fn open_with(disk: &Arc<Disk>, options: Options) -> Result<Self> {
        let (volume, journal) = open(disk.clone(), options)?;
        Ok(Self { disk: disk.clone(), volume, journal, commits: None, serial: 0 })
    }

    #[track_caller]
    pub fn close(mut self, context: &str) {
        self.journal.close(&mut self.volume).unwrap();
        self.disk.assert_clean(context);
    }

    pub fn commit(&mut self) -> Result<()> {
        let start = self.disk.state().events.len();
        self.journal.commit_alone(&mut self.volume)?;
        self.disk.flush()?;
        if self.commits.is_some() {
            let (tree, events) = (self.tree(), start..self.disk.state().events.len());
            self.commits.as_mut().unwrap().push(Commit { tree, events });
        }
        Ok(())
    }

    pub fn call<T>(&mut self, mut operation: impl FnMut(&mut Volume) -> Result<T>) -> Result<T> {
        loop {
            let (volume, mut value) = (RefCell::new(&mut self.volume), None);
            let lock = || RefMut::map(volume.borrow_mut(), |volume| &mut **volume);
            match with_unlocked_reads(lock, &mut |volume| {
                operation(volume).map(|result| value = Some(result))
            }) {
                Err(Error::MustCommit) => self.commit()?,
                result => return result.map(|()| value.unwrap()),
            }
        }
    }

    pub fn name<'a>(&mut self, path: &'a str) -> Result<Name<'a>> {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        Ok(Name {
            folder: if parent.is_empty() { ROOT } else { self.find(parent)?.inode },
            name: name.as_bytes(),
        })
    }

    pub fn find(&mut self, path: &str) -> Result<Stat> {
        let at = self.name(path)?;
        self.volume.lookup(at)?.ok_or(Error::Errno(linux_raw_sys::errno::ENOENT))
    }

    pub fn create(&mut self, path: &str, mode: u32, target: &[u8]) -> Result<u32> {
        self.serial += 1;
        let (at, new) =
            (self.name(path)?, NewInode { mode, uid: self.serial, target, ..NewInode::default() });
        Ok(self.call(|volume| volume.create(at, &new))?.inode)
    }

    pub fn remove(&mut self, path: &str) -> Result<()> {
        let at = self.name(path)?;
        let inode = self.call(|volume| volume.unlink(at))?;
        self.call(|volume| volume.release(inode))
    }

    /// Writes whole blocks, as a page cache's write-back does.
    pub fn write(&mut self, inode: u32, first: u64, count: u64) -> Result<()> {
        let (size, owner) = (self.volume.block_bytes(), self.volume.stat(inode)?.metadata.uid);
        let (mut offset, end) = (first * size, (first + count) * size);
        self.serial += 1;
        while offset < end {
            let run = self.call(|volume| volume.allocate(inode, offset..end, Claim::Unreserved))?;
            let (Place::Written(start) | Place::Unwritten(start)) = run.place else { panic!("a hole") };
            for at in (0..run.bytes).step_by(size as usize) {
                let stamp = [owner, ((offset + at) / size) as u32, self.serial];
                self.disk.write(&[(start + at, &stamped(stamp, size))])?;
            }
            self.call(|volume| volume.mark_written(inode, offset..offset + run.bytes))?;
            offset += run.bytes;
        }
        Ok(())
    }

    pub fn stamps(&mut self, stat: &Stat) -> BTreeMap<u64, Stamp> {
        let (size, mut offset, mut stamps) = (self.volume.block_bytes(), 0, BTreeMap::new());
        while offset < stat.size {
            let run = self.volume.map(stat.inode, offset).unwrap();
            if let Place::Written(start) = run.place {
                let state = self.disk.state();
                let blocks = state.bytes[start as usize..][..run.bytes.min(stat.size - offset) as usize]
                    .chunks(size as usize);
                stamps.extend(
                    (offset / size..).zip(blocks).filter_map(|(at, block)| Some((at, stamp_of(block)?))),
                );
            }
            offset += run.bytes;
        }
        stamps
    }

    /// Takes a few entries at a time, as `getdents` does.
    pub fn names(&mut self, folder: u32) -> Vec<String> {
        let (mut names, mut position) = (Vec::new(), 0);
        loop {
            let (before, from) = (names.len(), position);
            let mut take = |entry: Entry| {
                names.push(String::from_utf8(entry.name.to_vec()).unwrap());
                position = entry.next;
                names.len() < before + 20
            };
            self.volume.list(folder, from, &mut take).unwrap();
            if names.len() == before {
                return names;
            }
        }
    }

    pub fn tree(&mut self) -> Tree {
        let (mut tree, mut folders) = (Tree::new(), vec![(String::new(), ROOT)]);
        while let Some((prefix, folder)) = folders.pop() {
            for name in self.names(folder).into_iter().filter(|name| name != "lost+found") {
                let stat = self.volume.lookup(Name { folder, name: name.as_bytes() }).unwrap().unwrap();
                let kind = stat.metadata.mode >> 12;
                let names = self.volume.attribute_names(stat.inode).unwrap();
                let names = names.split(|&byte| byte == 0).filter(|name| !name.is_empty());
                let node = Node {
                    stat,
                    attributes: names
                        .map(|name| (name.to_vec(), self.volume.attribute(stat.inode, name).unwrap()))
                        .collect(),
                    target: if kind == LINK >> 12 {
                        self.volume.read_link(stat.inode).unwrap()
                    } else {
                        Vec::new()
                    },
                    stamps: if kind == FILE >> 12 { self.stamps(&stat) } else { BTreeMap::new() },
                };
                if kind == FOLDER >> 12 {
                    assert_eq!(self.volume.parent(stat.inode), Ok(folder));
                    folders.push((format!("{prefix}{name}/"), stat.inode));
                }
                assert!(tree.insert(format!("{prefix}{name}"), node).is_none(), "{name} is listed twice");
            }
        }
        tree
    }
}
