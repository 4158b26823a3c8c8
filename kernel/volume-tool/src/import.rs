//! Copying into a volume. A file takes its name only once it is whole, so a failure leaves what had that name.

use crate::sources::{InImage, OnHost, Source};
use crate::volume::{Access, PIECE_BYTES, Volume, is_folder, kind};
use anyhow::{Context, Result, bail, ensure};
use linux_raw_sys::general::{S_IFDIR, S_IFLNK, S_IFREG};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use unikiln_ext4::{Metadata, Name, NewInode, ROOT};

/// The root has this attribute while it is being seeded, so that an interrupted seeding is taken up again.
const SEEDING: &[u8] = b"trusted.unikiln.seeding";
/// No path of 4,096 bytes is deeper.
const MAX_DEPTH: usize = 2048;

struct Import<'a> {
    volume: &'a mut Volume,
    /// The inode that each file of the source became, for its further names.
    copied: HashMap<(u64, u64), u32>,
    /// The path of what is being copied, within the source.
    trail: Vec<String>,
}

/// If the image has no folder at `path`, the empty volume goes to `owner`, so that the program can write there.
pub fn seed(file: &Path, owner: [u32; 2], image: &Path, offset: u64, path: &OsStr) -> Result<()> {
    let mut volume = Volume::open(file, Access::Read)?;
    let is_empty = volume.names(ROOT)?.iter().all(|name| name == b"lost+found");
    if !is_empty && volume.call(|volume| volume.attribute(ROOT, SEEDING)).is_err() {
        return Ok(());
    }
    let source = InImage::folder(image, offset, path)?;
    Volume::change(file, |volume| {
        volume.call(|volume| volume.set_attribute(ROOT, SEEDING, Some(b""), 0))?;
        let old = volume.call(|volume| volume.stat(ROOT))?.metadata;
        let metadata = match &source {
            Some(source) => {
                Import::with(volume, |import| import.children(source, ROOT)).and(source.facts())?.metadata
            }
            None => Metadata { uid: owner[0], gid: owner[1], ..old },
        };
        volume.call(|volume| volume.set_metadata(ROOT, &metadata))?;
        volume.call(|volume| volume.set_attribute(ROOT, SEEDING, None, 0))
    })
}

/// As `cp -R`. What is copied gets the owner of the folder that it goes into.
pub fn put(volume: &mut Volume, from: &Path, to: &Path) -> Result<()> {
    let host = from.symlink_metadata().with_context(|| format!("{} cannot be read", from.display()))?;
    let (folder, name) = match volume.find(to)?.filter(is_folder) {
        Some(folder) => (folder, crate::export::last_name(from)),
        None if to.as_os_str().as_bytes().ends_with(b"/") && !host.is_dir() => {
            bail!("The volume has no folder {}", to.display())
        }
        None => {
            let parent = to.parent().unwrap_or(to);
            (
                volume
                    .find(parent)?
                    .with_context(|| format!("The volume has no folder {}", parent.display()))?,
                to.file_name(),
            )
        }
    };
    let source = OnHost { path: from.into(), owner: [folder.metadata.uid, folder.metadata.gid] };
    Import::with(volume, |import| match name {
        Some(name) => import.entry(&source, Name { folder: folder.inode, name: name.as_bytes() }),
        None => import.children(&source, folder.inode),
    })
}

impl Import<'_> {
    fn with(volume: &mut Volume, work: impl FnOnce(&mut Import) -> Result<()>) -> Result<()> {
        let mut import = Import { volume, copied: HashMap::new(), trail: Vec::new() };
        work(&mut import).with_context(|| format!("Cannot copy {}", import.trail.join("/")))
    }

    fn children(&mut self, source: &impl Source, folder: u32) -> Result<()> {
        ensure!(self.trail.len() < MAX_DEPTH, "its folders are nested too deeply");
        source.children()?.iter().try_for_each(|(name, child)| self.entry(child, Name { folder, name }))
    }

    fn entry(&mut self, source: &impl Source, at: Name) -> Result<()> {
        self.trail.push(String::from_utf8_lossy(at.name).into());
        let (facts, old) = (source.facts()?, self.volume.child(at.folder, at.name)?);
        let Metadata { mode, uid, gid, .. } = facts.metadata;
        let target = if kind(mode) == S_IFLNK { source.link_target()? } else { Vec::new() };
        let new = NewInode { mode, uid, gid, rdev: facts.rdev, target: &target };
        if let Some(old) = old.filter(|old| is_folder(old) != (kind(mode) == S_IFDIR)) {
            bail!("the volume has {} of that name", if is_folder(&old) { "a folder" } else { "a file" });
        }
        let whole = match self.copied.get(&facts.identity) {
            Some(&inode) => Some(inode),
            None if kind(mode) == S_IFREG => Some(self.file(source, &new)?),
            None => None,
        };
        let replaced = old.filter(|old| !is_folder(old));
        if replaced.is_some() {
            self.volume.call(|volume| volume.unlink(at))?;
        }
        let inode = match (whole, old.filter(is_folder)) {
            (Some(inode), _) => self.volume.call(|volume| volume.link(at, inode)).map(|()| inode)?,
            (None, Some(folder)) => folder.inode,
            (None, None) => self.volume.call(|volume| volume.create(at, &new))?.inode,
        };
        replaced.map_or(Ok(()), |old| self.volume.call(|volume| volume.release(old.inode)))?;
        if kind(mode) == S_IFDIR {
            self.children(source, inode)?;
        } else {
            self.copied.insert(facts.identity, inode);
        }
        self.volume.call(|volume| volume.set_metadata(inode, &facts.metadata))?;
        self.trail.pop();
        Ok(())
    }

    /// A file with no name yet. Pieces of zeros become holes.
    fn file(&mut self, source: &impl Source, new: &NewInode) -> Result<u32> {
        let (mut contents, mut offset) = (source.contents()?, 0);
        let inode = self.volume.call(|volume| volume.create_unnamed(new))?.inode;
        let mut piece = Vec::with_capacity(PIECE_BYTES);
        while let length @ 1.. = contents.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut piece)? {
            if piece.iter().any(|&byte| byte != 0) {
                piece.resize(PIECE_BYTES, 0);
                self.volume.write(inode, offset, piece[..].try_into()?, length)?;
            }
            offset += length as u64;
            piece.clear();
        }
        self.volume.call(|volume| volume.truncate(inode, offset)).map(|()| inode)
    }
}
