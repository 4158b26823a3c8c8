//! Random operations, which give the same errors and the same tree as on the host's filesystem.

use crate::disk::Disk;
use crate::driver::{Driver, FILE, FOLDER, LINK, stamp_of, stamped};
use fastrand::Rng;
use rustix::fs::{CWD, FallocateFlags, RenameFlags};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::{fs, io, path::Path};
use unikiln_ext4::{Claim, Rename, Result};

/// Sizes and options of `mke2fs`. Small groups make the volumes use many.
pub const FORMATS: [(usize, &str); 4] = [
    (4, "-b 1024 -g 512 -N 1024"),
    (8, "-b 4096 -g 256 -N 1024 -O metadata_csum_seed"),
    (4, "-b 1024 -N 1024 -I 128 -O ^metadata_csum,^64bit,^flex_bg"),
    (6, "-b 2048 -g 512 -N 1024 -O ^64bit,^flex_bg"),
];

/// Offsets and lengths are in blocks.
#[derive(Debug)]
pub enum Operation {
    Create(String, u32, Vec<u8>),
    Link(String, String),
    Unlink(String),
    /// As if the file were still open.
    UnlinkAndKeep(String),
    RemoveFolder(String),
    Rename(String, String, Rename),
    Write(String, u64, u64),
    Allocate(String, u64, u64),
    Punch(String, u64, u64),
    Truncate(String, u64),
    SetAttribute(String, String, Option<Vec<u8>>),
    Commit,
}

/// A link's name never stands for a folder in another path, since this crate follows no links.
fn path(random: &mut Rng) -> String {
    let folders = ["", "", "", "a/", "b/", "a/b/", "b/a/"][random.usize(..7)];
    match random.u32(..10) {
        0..=1 => format!("{folders}{}", ["a", "b"][random.usize(..2)]),
        2..=5 => format!("{folders}file{}", random.u32(..2)),
        _ => format!("{folders}é{}", "n".repeat(random.usize(1..36) * 7)),
    }
}

impl Operation {
    pub fn random(random: &mut Rng) -> Self {
        let (first, second, start, count) =
            (path(random), path(random), random.u64(..400), random.u64(1..12));
        let busy = format!("file{}", random.u32(..2));
        let bytes = vec![random.alphabetic() as u8; random.usize(1..200)];
        match random.u32(..40) {
            0..=7 if first.ends_with(['a', 'b']) => Self::Create(first, FOLDER, Vec::new()),
            0..=7 => Self::Create(first, FILE, Vec::new()),
            8 => Self::Create(first + ".link", LINK, bytes),
            9 => Self::Unlink(first + ".link"),
            10 => Self::Link(first, second),
            11 => Self::Unlink(first),
            12 => Self::UnlinkAndKeep(first),
            13 => Self::RemoveFolder(first),
            14..=16 => {
                let how = [Rename::Replace, Rename::NoReplace, Rename::Exchange][random.usize(..3)];
                Self::Rename(first, second, how)
            }
            17..=19 => Self::Write(first, start % 20, count),
            20..=27 => Self::Write(busy, start, 1 + count / 8),
            28 => Self::Allocate(busy, start, count),
            29..=30 => Self::Punch(busy, start, count),
            31 => Self::Truncate(first, start),
            32..=35 => {
                let value = random.bool().then_some(bytes);
                Self::SetAttribute(first, format!("user.key{}", random.u32(..4)), value)
            }
            _ => Self::Commit,
        }
    }

    pub fn apply(&self, driver: &mut Driver) -> Result<()> {
        let size = driver.volume.block_bytes();
        let mut file = |path: &str| {
            let stat = driver.find(path)?;
            let is_folder = stat.metadata.mode >> 12 == FOLDER >> 12;
            if is_folder {
                Err(unikiln_ext4::Error::Errno(linux_raw_sys::errno::EISDIR))
            } else {
                Ok(stat.inode)
            }
        };
        match self {
            Self::Create(path, mode, target) => driver.create(path, *mode, target).map(drop),
            Self::Link(old, new) => {
                let (inode, at) = (driver.find(old)?.inode, driver.name(new)?);
                driver.call(|volume| volume.link(at, inode))
            }
            Self::Unlink(path) => driver.remove(path),
            Self::UnlinkAndKeep(path) => {
                let at = driver.name(path)?;
                driver.call(|volume| volume.unlink(at)).map(drop)
            }
            Self::RemoveFolder(path) => {
                let at = driver.name(path)?;
                let inode = driver.call(|volume| volume.remove_folder(at))?;
                driver.call(|volume| volume.release(inode))
            }
            Self::Rename(from, to, how) => {
                let from = driver.name(from)?;
                // Linux finds that a parent is no folder before it looks at the next path.
                driver.volume.parent(from.folder)?;
                let to = driver.name(to)?;
                driver.volume.parent(to.folder)?;
                let replaced = driver.call(|volume| volume.rename(from, to, *how))?;
                replaced.map_or(Ok(()), |inode| driver.call(|volume| volume.release(inode)))
            }
            Self::Write(path, start, count) => {
                file(path).and_then(|inode| driver.write(inode, *start, *count))
            }
            Self::Allocate(path, start, count) => {
                let (inode, mut offset, end) = (file(path)?, start * size, (start + count) * size);
                while offset < end {
                    offset +=
                        driver.call(|volume| volume.allocate(inode, offset..end, Claim::Unreserved))?.bytes;
                }
                Ok(())
            }
            Self::Punch(path, start, count) => {
                let inode = file(path)?;
                driver.call(|volume| volume.punch(inode, start * size..(start + count) * size))
            }
            Self::Truncate(path, blocks) => {
                let inode = file(path)?;
                driver.call(|volume| volume.truncate(inode, blocks * size))
            }
            Self::SetAttribute(path, name, value) => {
                let inode = driver.find(path)?.inode;
                driver.call(|volume| volume.set_attribute(inode, name.as_bytes(), value.as_deref(), 0))
            }
            Self::Commit => driver.commit(),
        }
    }

    /// `serial` is that of the driver's latest write.
    fn apply_on_host(&self, root: &Path, size: u64, serial: u32) -> io::Result<()> {
        let open = |path: &str| fs::OpenOptions::new().write(true).open(root.join(path));
        let fallocate = |path, mode, start: u64, count: u64| {
            Ok(rustix::fs::fallocate(
                open(path)?,
                mode | FallocateFlags::KEEP_SIZE,
                start * size,
                count * size,
            )?)
        };
        match self {
            Self::Create(path, FOLDER, _) => fs::create_dir(root.join(path)),
            Self::Create(path, FILE, _) => fs::File::create_new(root.join(path)).map(drop),
            Self::Create(path, _, target) => Ok(rustix::fs::symlink(&target[..], root.join(path))?),
            Self::Link(old, new) => fs::hard_link(root.join(old), root.join(new)),
            Self::Unlink(path) | Self::UnlinkAndKeep(path) => fs::remove_file(root.join(path)),
            Self::RemoveFolder(path) => fs::remove_dir(root.join(path)),
            Self::Rename(from, to, how) => {
                let flags =
                    [RenameFlags::empty(), RenameFlags::NOREPLACE, RenameFlags::EXCHANGE][*how as usize];
                Ok(rustix::fs::renameat_with(CWD, root.join(from), CWD, root.join(to), flags)?)
            }
            Self::Write(path, start, count) => (*start..start + count).try_for_each(|at| {
                open(path)?.write_all_at(&stamped([0, at as u32, serial], size), at * size)
            }),
            Self::Allocate(path, start, count) => fallocate(path, FallocateFlags::empty(), *start, *count),
            Self::Punch(path, start, count) => fallocate(path, FallocateFlags::PUNCH_HOLE, *start, *count),
            Self::Truncate(path, blocks) => open(path)?.set_len(blocks * size),
            Self::SetAttribute(..) | Self::Commit => Ok(()),
        }
    }
}

fn assert_same_tree(driver: &mut Driver, root: &Path) {
    let (tree, size) = (driver.tree(), driver.volume.block_bytes() as usize);
    let mut entries = fs::read_dir(root).unwrap().count();
    for (path, node) in &tree {
        let (path, host) = (root.join(path), fs::symlink_metadata(root.join(path)).unwrap());
        assert_eq!(node.stat.metadata.mode >> 12, host.mode() >> 12, "{path:?}");
        if host.is_dir() {
            entries += fs::read_dir(path).unwrap().count();
            continue;
        }
        assert_eq!((node.stat.size, node.stat.links.into()), (host.size(), host.nlink()), "{path:?}");
        if host.is_symlink() {
            assert_eq!(node.target, fs::read_link(path).unwrap().as_os_str().as_encoded_bytes());
            continue;
        }
        for (at, block) in (0..).zip(fs::read(&path).unwrap().chunks(size)) {
            let ours = node.stamps.get(&at).map(|&[_, at, serial]| [0, at, serial]);
            assert_eq!(ours, stamp_of(block), "{path:?}");
        }
    }
    assert_eq!(entries, tree.len());
}

#[test]
fn random_operations_agree_with_linux() {
    for seed in 0..crate::count("UNIKILN_EXT4_SEEDS", 4) {
        let (mebibytes, options) = FORMATS[seed as usize % FORMATS.len()];
        let (disk, host) = (
            Disk::formatted(2 * mebibytes, &format!("{options} -O ^resize_inode")),
            tempfile::tempdir().unwrap(),
        );
        let (mut driver, mut random) = (Driver::open(&disk), Rng::with_seed(seed));
        for step in 0..4000 {
            let operation = Operation::random(&mut random);
            let ours = operation.apply(&mut driver).map_err(|error| error.errno() as i32);
            let theirs = operation.apply_on_host(host.path(), driver.volume.block_bytes(), driver.serial);
            // Not every host's filesystem has extended attributes.
            if !matches!(operation, Operation::SetAttribute(..)) {
                let theirs = theirs.map_err(|error| error.raw_os_error().unwrap());
                assert_eq!(ours, theirs, "seed {seed}, step {step}: {operation:?}");
            }
        }
        assert_same_tree(&mut driver, host.path());
        driver.close(&format!("seed {seed}"));
        assert_same_tree(&mut Driver::open(&disk), host.path());
    }
}
