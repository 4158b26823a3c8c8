//! Random operations, and how each is done to our filesystem.
//!
//! They cannot leave the sample tree: no path is absolute, no link's target has `..`, and a path has it
//! only as its first name when it starts from `w/`, which no operation can name.

use crate::support::pattern;
use fastrand::Rng;
use linux_raw_sys::general::*;
use unikiln_fs::{At, File, Follow, Result, User};

#[derive(Debug)]
pub enum Operation {
    Open { flags: u32, mode: u32 },
    Stat(Follow),
    Access { want: u32 },
    Mkdir { mode: u32 },
    Mknod { mode: u32 },
    Symlink { target: String },
    Link { to: String },
    Unlink,
    Rmdir,
    Rename { to: String, flags: u32 },
    Chmod { mode: u32 },
    Chown(User<'static>),
    Read { offset: u64, len: usize },
    Write { offset: u64, len: usize },
    Truncate { size: u64 },
    Fallocate { mode: u32, offset: u64, len: u64 },
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Done,
    Stat { mode: u32, uid: u32, gid: u32 },
    Bytes(Vec<u8>),
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub fn random_path(random: &mut Rng) -> String {
    let too_long = "n".repeat(256);
    let mut path = String::new();
    for _ in 0..pick(random, &[1, 1, 1, 1, 2, 2, 2, 3]) {
        path += if path.is_empty() { "" } else { pick(random, &["/", "/", "//"]) };
        path += match random.u8(..50) {
            0 => &too_long,
            1..4 => ".",
            _ => pick(random, &["a", "a", "b", "c", "d", "e"]),
        };
    }
    path + if random.u8(..10) == 0 { "/" } else { "" }
}

impl Operation {
    pub fn random(random: &mut Rng, users: &[User<'static>]) -> Self {
        // Only root can look into every tree afterwards.
        let owner_bits = if users.contains(&User::ROOT) { 0 } else { 0o700 };
        let mode =
            owner_bits | pick(random, &[0o777, 0o777, 0o777, 0o775, 0o755, 0o666, 0o710, 0o507, 0o070]);
        let near_page_end =
            |random: &mut Rng| random.u64(..5) * 4096 + pick(random, &[0, 0, 1, 100, 2000, 4095]);
        let (offset, len) = (near_page_end(random), near_page_end(random));
        match random.u8(..22) {
            0..4 => {
                let access = pick(random, &[O_RDONLY, O_WRONLY, O_RDWR, O_RDWR]);
                let extras = [O_CREAT, O_CREAT, O_EXCL, O_TRUNC, O_NOFOLLOW, O_DIRECTORY, O_PATH];
                let flags =
                    extras.into_iter().filter(|_| random.u8(..5) == 0).fold(access, |all, one| all | one);
                // Linux refuses the pair only since 6.4.
                Self::Open { flags: if flags & O_CREAT == 0 { flags } else { flags & !O_DIRECTORY }, mode }
            }
            4 => Self::Stat(pick(random, &[Follow::Yes, Follow::No])),
            5 => Self::Access { want: random.u32(..8) },
            6 | 7 => Self::Mkdir { mode },
            8 => Self::Mknod { mode: mode | pick(random, &[0, S_IFREG, S_IFDIR, S_IFLNK]) },
            9 => Self::Symlink { target: random_path(random) },
            10 => Self::Link { to: random_path(random) },
            11 => Self::Unlink,
            12 => Self::Rmdir,
            13..16 => {
                let flags = pick(random, &[0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE]);
                Self::Rename { to: random_path(random), flags }
            }
            16 => Self::Chmod { mode },
            17 => {
                Self::Chown(User { uid: pick(random, users).uid, gid: pick(random, users).gid, groups: &[] })
            }
            18 => Self::Read { offset, len: len as usize },
            19 => Self::Write { offset, len: len as usize },
            20 => Self::Truncate { size: offset },
            _ => {
                let mode =
                    pick(random, &[0, FALLOC_FL_KEEP_SIZE, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE]);
                Self::Fallocate { mode, offset, len }
            }
        }
    }

    pub fn needs_open_file(&self) -> bool {
        matches!(
            self,
            Self::Read { .. } | Self::Write { .. } | Self::Truncate { .. } | Self::Fallocate { .. }
        )
    }

    /// An operation that needs an open file uses `at.folder`. `Open` gives its file through `opened`.
    pub fn apply(&self, at: At<'_>, opened: &mut Option<File>) -> Result<Outcome> {
        let file = at.folder;
        match *self {
            Self::Open { flags, mode } => *opened = Some(at.open(flags, mode)?),
            Self::Stat(follow) => {
                let stat = at.lookup(follow)?.stat();
                return Ok(Outcome::Stat { mode: stat.mode, uid: stat.uid, gid: stat.gid });
            }
            Self::Access { want } => at.lookup(Follow::Yes)?.access(at.user, want)?,
            Self::Mkdir { mode } => _ = at.mkdir(mode)?,
            Self::Mknod { mode } => _ = at.mknod(mode, 0)?,
            Self::Symlink { ref target } => _ = at.symlink(target.as_bytes())?,
            Self::Link { ref to } => At { path: to.as_bytes(), ..at }.link(&at.lookup(Follow::No)?)?,
            Self::Unlink => at.unlink()?,
            Self::Rmdir => at.rmdir()?,
            Self::Rename { ref to, flags } => at.rename(&At { path: to.as_bytes(), ..at }, flags)?,
            Self::Chmod { mode } => at.lookup(Follow::Yes)?.chmod(at.user, mode)?,
            Self::Chown(to) => at.lookup(Follow::No)?.chown(at.user, to.uid, to.gid)?,
            Self::Read { offset, len } => {
                let mut bytes = vec![0xee; len];
                let len = file.read(offset, &mut bytes)?;
                return Ok(Outcome::Bytes(bytes[..len].into()));
            }
            Self::Write { offset, len } => assert_eq!(file.write(offset, &pattern(len))?, len),
            Self::Truncate { size } => file.truncate(size)?,
            Self::Fallocate { mode, offset, len } => file.fallocate(mode, offset, len)?,
        }
        Ok(Outcome::Done)
    }
}
