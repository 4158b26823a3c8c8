//! The trees that can be copied into a volume: an image's files, and the host's.

use anyhow::{Context, Result, anyhow};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use unikiln_ext4::{Metadata, Time};
use unikiln_fs::{At, Errno, Follow, Hooks, Location};

pub struct Facts {
    pub metadata: Metadata,
    pub rdev: u32,
    /// The same for all the names of one file.
    pub identity: (u64, u64),
}

/// A file, a folder or the like.
pub trait Source: Sized {
    fn facts(&self) -> Result<Facts>;
    fn children(&self) -> Result<Vec<(Vec<u8>, Self)>>;
    fn link_target(&self) -> Result<Vec<u8>>;
    fn contents(&self) -> Result<impl Read>;
}

/// What is copied gets this owner, since the host's users mean nothing in a guest.
pub struct OnHost {
    pub path: PathBuf,
    pub owner: [u32; 2],
}

impl Source for OnHost {
    fn facts(&self) -> Result<Facts> {
        let (host, [uid, gid]) = (fs::symlink_metadata(&self.path)?, self.owner);
        let mtime = Time { seconds: host.mtime(), nanoseconds: host.mtime_nsec() as u32 };
        let metadata =
            Metadata { mode: host.mode(), uid, gid, atime: mtime, mtime, ctime: crate::volume::now() };
        Ok(Facts { metadata, rdev: host.rdev() as u32, identity: (host.dev(), host.ino()) })
    }

    fn children(&self) -> Result<Vec<(Vec<u8>, Self)>> {
        let child =
            |entry: fs::DirEntry| (entry.file_name().into_vec(), Self { path: entry.path(), ..*self });
        fs::read_dir(&self.path)?.map(|entry| Ok(child(entry?))).collect()
    }

    fn link_target(&self) -> Result<Vec<u8>> {
        Ok(fs::read_link(&self.path)?.into_os_string().into_vec())
    }

    fn contents(&self) -> Result<impl Read> {
        Ok(File::open(&self.path)?)
    }
}

/// It is read by the kernel's own filesystem.
pub struct InImage(Location);

fn image_error(Errno(errno): Errno) -> anyhow::Error {
    anyhow!(io::Error::from_raw_os_error(errno as i32)).context("The image's files cannot be read")
}

impl InImage {
    /// `offset` is where the root filesystem lies in the image. `None` if that has no folder at the path.
    pub fn folder(image: &Path, offset: u64, path: &OsStr) -> Result<Option<Self>> {
        let (mut file, mut bytes) = (File::open(image).context("The image cannot be read")?, Vec::new());
        file.seek(SeekFrom::Start(offset))?;
        file.read_to_end(&mut bytes)?;
        unikiln_fs::install(Hooks { now: Default::default, unmap: |_, _, _| {}, notify: |_, _, _, _| {} });
        let root = unikiln_fs::mount_root(bytes.leak(), 0).map_err(image_error)?;
        let found = At::as_kernel(&root, path.as_bytes()).lookup(Follow::Yes);
        // The root's mount must outlive what is found in it.
        std::mem::forget(root);
        Ok(found.ok().filter(|found| found.is_folder()).map(Self))
    }
}

struct Reader<'a>(&'a Location, u64);

impl Read for Reader<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(self.1, into).map_err(|errno| io::Error::other(image_error(errno)))?;
        self.1 += count as u64;
        Ok(count)
    }
}

impl Source for InImage {
    fn facts(&self) -> Result<Facts> {
        let stat = self.0.stat();
        let mtime = Time { seconds: stat.mtime.seconds, nanoseconds: stat.mtime.nanoseconds };
        let metadata =
            Metadata { mode: stat.mode, uid: stat.uid, gid: stat.gid, atime: mtime, mtime, ctime: mtime };
        Ok(Facts { metadata, rdev: stat.rdev, identity: (0, stat.inode) })
    }

    fn children(&self) -> Result<Vec<(Vec<u8>, Self)>> {
        let mut names = Vec::new();
        let mut take = |entry: unikiln_fs::Entry| {
            names.push(entry.name.to_vec());
            true
        };
        // The first two are `.` and `..`.
        self.0.list(2, &mut take).map_err(image_error)?;
        let find = |name: &[u8]| At::as_kernel(&self.0, name).lookup(Follow::No).map_err(image_error);
        names.into_iter().map(|name| find(&name).map(|child| (name, Self(child)))).collect()
    }

    fn link_target(&self) -> Result<Vec<u8>> {
        self.0.readlink(0).map_err(image_error)
    }

    fn contents(&self) -> Result<impl Read> {
        Ok(Reader(&self.0, 0))
    }
}
