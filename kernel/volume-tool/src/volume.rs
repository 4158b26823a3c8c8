//! A volume in a file of the host's.

use anyhow::{Context, Result, bail};
use std::fs::File;
use std::os::unix::{ffi::OsStrExt, fs::FileExt};
use std::path::{Component, Path};
use std::sync::Arc;
use std::time::UNIX_EPOCH;
use std::{fmt, io};
use unikiln_ext4::{self as ext4, Claim, Device, Error, Name, Place, ROOT, Stat};

/// How much file data moves at once. It is a multiple of every block size.
pub const PIECE_BYTES: usize = 64 << 10;
/// The superblock's byte with the flag `needs_recovery`, and that flag.
const NEEDS_RECOVERY: (usize, u8) = (0x60, 4);

#[derive(Debug)]
pub struct Failure(pub Error);

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        io::Error::from_raw_os_error(self.0.errno() as i32).fmt(f)
    }
}

impl std::error::Error for Failure {}

struct Disk(File);

impl Device for Disk {
    fn bytes(&self) -> u64 {
        self.0.metadata().map_or(0, |metadata| metadata.len())
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> ext4::Result<()> {
        self.0.read_exact_at(into, offset).map_err(|_| Error::Io)
    }

    fn write(&self, buffers: &[(u64, &[u8])]) -> ext4::Result<()> {
        buffers
            .iter()
            .try_for_each(|&(offset, bytes)| self.0.write_all_at(bytes, offset))
            .map_err(|_| Error::Io)
    }

    fn flush(&self) -> ext4::Result<()> {
        self.0.sync_data().map_err(|_| Error::Io)
    }
}

#[derive(PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

pub struct Volume {
    disk: Arc<Disk>,
    metadata: ext4::Volume,
    journal: ext4::Journal,
    pub was_clean: bool,
}

pub fn now() -> ext4::Time {
    let since = UNIX_EPOCH.elapsed().unwrap_or_default();
    ext4::Time { seconds: since.as_secs() as i64, nanoseconds: since.subsec_nanos() }
}

pub fn kind(mode: u32) -> u32 {
    mode & linux_raw_sys::general::S_IFMT
}

pub fn is_folder(stat: &Stat) -> bool {
    kind(stat.metadata.mode) == linux_raw_sys::general::S_IFDIR
}

impl Volume {
    pub fn open(path: &Path, access: Access) -> Result<Self> {
        let file = File::options().read(true).write(access == Access::Write).open(path);
        let (disk, mut superblock) =
            (Arc::new(Disk(file.context("The volume cannot be opened")?)), [0; 1024]);
        let was_clean =
            disk.read(1024, &mut superblock).is_ok() && superblock[NEEDS_RECOVERY.0] & NEEDS_RECOVERY.1 == 0;
        let options = ext4::Options {
            read_only: access == Access::Read,
            cache_bytes: 64 << 20,
            clock: now,
            crc32c: ext4::crc32c,
        };
        let (metadata, journal) = ext4::open(disk.clone(), options).map_err(Failure)?;
        Ok(Self { disk, metadata, journal, was_clean })
    }

    /// Leaves the volume clean, even if the work fails.
    pub fn change(path: &Path, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut volume = Self::open(path, Access::Write)?;
        let outcome = work(&mut volume);
        outcome.and(volume.journal.close(&mut volume.metadata).map_err(|error| Failure(error).into()))
    }

    pub fn call<T>(&mut self, operation: impl FnMut(&mut ext4::Volume) -> ext4::Result<T>) -> Result<T> {
        Ok(self.journal.retry(&mut self.metadata, operation).map_err(Failure)?)
    }

    pub fn child(&mut self, folder: u32, name: &[u8]) -> Result<Option<Stat>> {
        self.call(|volume| volume.lookup(Name { folder, name }))
    }

    pub fn names(&mut self, folder: u32) -> Result<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        self.call(|volume| {
            volume.list(folder, 0, &mut |entry| {
                names.push(entry.name.to_vec());
                true
            })
        })?;
        Ok(names)
    }

    /// Follows no link, since one may lead to a place in the guest that is outside the volume.
    pub fn find(&mut self, path: &Path) -> Result<Option<Stat>> {
        let mut here = self.call(|volume| volume.stat(ROOT))?;
        for component in path.components() {
            if !is_folder(&here) {
                bail!("In the volume, {} goes through something that is not a folder", path.display());
            }
            here = match component {
                Component::Normal(name) => match self.child(here.inode, name.as_bytes())? {
                    Some(child) => child,
                    None => return Ok(None),
                },
                Component::ParentDir => {
                    self.call(|volume| volume.parent(here.inode).and_then(|up| volume.stat(up)))?
                }
                _ => here,
            };
        }
        Ok(Some(here))
    }

    /// Programs such as `initdb` refuse a folder that holds it. `e2fsck` makes it again when it needs it.
    pub fn remove_lost_and_found(&mut self) -> Result<()> {
        let at = Name { folder: ROOT, name: b"lost+found" };
        match self.child(ROOT, at.name)? {
            Some(stat) if is_folder(&stat) && self.names(stat.inode)?.is_empty() => {
                self.call(|volume| volume.remove_folder(at))?;
                self.call(|volume| volume.release(stat.inode))
            }
            _ => Ok(()),
        }
    }

    /// Writes the first `length` bytes of a piece whose rest is zeros.
    pub fn write(&mut self, inode: u32, offset: u64, piece: &[u8; PIECE_BYTES], length: usize) -> Result<()> {
        let (mut at, end) = (offset, offset + (length as u64).next_multiple_of(self.metadata.block_bytes()));
        while at < end {
            let run = self.call(|volume| volume.allocate(inode, at..end, Claim::Unreserved))?;
            let (Place::Written(start) | Place::Unwritten(start)) = run.place else {
                bail!("A block is missing")
            };
            self.disk
                .write(&[(start, &piece[(at - offset) as usize..][..run.bytes as usize])])
                .map_err(Failure)?;
            at += run.bytes;
        }
        self.call(|volume| volume.mark_written(inode, offset..offset + length as u64))
    }

    /// Holes stay holes.
    pub fn copy_data(&mut self, stat: &Stat, into: &File) -> Result<()> {
        let (mut at, mut piece) = (0, [0; PIECE_BYTES]);
        while at < stat.size {
            let run = self.call(|volume| volume.map(stat.inode, at))?;
            let mut length = run.bytes.min(stat.size - at);
            if let Place::Written(start) = run.place {
                length = length.min(PIECE_BYTES as u64);
                self.disk.read(start, &mut piece[..length as usize]).map_err(Failure)?;
                into.write_all_at(&piece[..length as usize], at)?;
            }
            at += length;
        }
        Ok(into.set_len(stat.size)?)
    }
}
