//! Seeded operations on our filesystem and on the host's must give the same results and the same tree.
//! Run as root, they are made by several users. `UNIKILN_SEEDS` sets how many sequences to try.

use crate::operation::{Operation, Outcome, pick, random_path};
use crate::support::*;
use linux_raw_sys::errno::{EINVAL, ENOTDIR, ENOTEMPTY};
use linux_raw_sys::general::{O_ACCMODE, O_PATH, O_RDWR, S_IFREG};
use rustix::fs::{
    self as host, Access, AtFlags, FallocateFlags, FileType, Gid, Mode, OFlags, RenameFlags, Uid,
};
use rustix::process::{getegid, geteuid, umask};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use std::os::fd::OwnedFd;
use unikiln_fs::{At, Errno, Follow, Inode, User};

const STEPS: usize = 500;

/// `Open` gives its descriptor through `opened`.
fn apply_to_host(
    operation: &Operation,
    (folder, path): (&OwnedFd, &str),
    opened: &mut Option<OwnedFd>,
) -> rustix::io::Result<Outcome> {
    let mode = Mode::from_raw_mode;
    match *operation {
        Operation::Open { flags, mode: bits } => {
            *opened = Some(host::openat(folder, path, OFlags::from_bits_retain(flags), mode(bits))?);
        }
        Operation::Stat(follow) => {
            let flags = if follow == Follow::Yes { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
            let stat = host::statat(folder, path, flags)?;
            return Ok(Outcome::Stat { mode: stat.st_mode, uid: stat.st_uid, gid: stat.st_gid });
        }
        Operation::Access { want } => {
            host::accessat(folder, path, Access::from_bits_retain(want), AtFlags::EACCESS)?
        }
        Operation::Mkdir { mode: bits } => host::mkdirat(folder, path, mode(bits))?,
        Operation::Mknod { mode: bits } => {
            let kind = FileType::from_raw_mode(if bits < 0o10000 { S_IFREG } else { bits });
            host::mknodat(folder, path, kind, mode(bits), 0)?;
        }
        Operation::Symlink { ref target } => host::symlinkat(target, folder, path)?,
        Operation::Link { ref to } => host::linkat(folder, path, folder, to, AtFlags::empty())?,
        Operation::Unlink => host::unlinkat(folder, path, AtFlags::empty())?,
        Operation::Rmdir => host::unlinkat(folder, path, AtFlags::REMOVEDIR)?,
        Operation::Rename { ref to, flags } => {
            host::renameat_with(folder, path, folder, to, RenameFlags::from_bits_retain(flags))?;
        }
        Operation::Chmod { mode: bits } => host::chmodat(folder, path, mode(bits), AtFlags::empty())?,
        Operation::Chown(to) => {
            let (uid, gid) = (Some(Uid::from_raw(to.uid)), Some(Gid::from_raw(to.gid)));
            host::chownat(folder, path, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?;
        }
        Operation::Read { offset, len } => {
            let mut bytes = vec![0; len];
            let len = rustix::io::pread(folder, &mut bytes, offset)?;
            return Ok(Outcome::Bytes(bytes[..len].into()));
        }
        Operation::Write { offset, len } => {
            assert_eq!(rustix::io::pwrite(folder, &pattern(len), offset)?, len)
        }
        Operation::Truncate { size } => host::ftruncate(folder, size)?,
        Operation::Fallocate { mode, offset, len } => {
            host::fallocate(folder, FallocateFlags::from_bits_retain(mode), offset, len)?;
        }
    }
    Ok(Outcome::Done)
}

/// Changes this thread's effective ids for the length of `action`.
fn as_user<R>(user: User, action: impl FnOnce() -> R) -> R {
    let (uid, gid) = (geteuid(), getegid());
    set_thread_res_gid(None, Gid::from_raw(user.gid), None).unwrap();
    set_thread_res_uid(None, Uid::from_raw(user.uid), None).unwrap();
    let result = action();
    set_thread_res_uid(None, uid, None).unwrap();
    set_thread_res_gid(None, gid, None).unwrap();
    result
}

fn compare(seed: u64, users: &[User]) {
    let (tree, random) = (sample_tree(), &mut fastrand::Rng::with_seed(seed));
    // Opening a FIFO would wait for its other end.
    std::fs::remove_file(tree.path().join("w/a/b/e")).unwrap();
    let mut fs =
        mount(image_of(tree.path(), if seed.is_multiple_of(2) { &[] } else { &["-Enoinline_data"] }));
    let top = (find(&fs, "/w"), host::open(tree.path().join("w"), OFlags::PATH, Mode::empty()).unwrap());
    let (mut starts, mut files) = (Vec::new(), Vec::<(Inode, OwnedFd)>::new());
    for step in 0..STEPS {
        let (operation, mut user) = (Operation::random(random, users), pick(random, users));
        let mut path = random_path(random);
        let (inode, descriptor) = match random.u8(..10) {
            _ if operation.needs_open_file() && files.is_empty() => continue,
            _ if operation.needs_open_file() => &files[random.usize(..files.len())],
            0..3 if !starts.is_empty() => &starts[random.usize(..starts.len())],
            3 => {
                path = format!("../{path}");
                &top
            }
            _ => &top,
        };
        let at = At { user, root: None, folder: *inode, path: path.as_bytes() };
        if let (Operation::Link { .. }, Ok(source)) = (&operation, fs.lookup(at, Follow::No)) {
            // Whether others may link a file is a setting of the host.
            user = if fs.stat(source).unwrap().uid == user.uid { user } else { users[0] };
        }
        let (mut file, mut opened) = (*inode, None);
        let ours = operation.apply(&mut fs, At { user, ..at }, &mut file);
        let theirs = as_user(user, || apply_to_host(&operation, (descriptor, &path), &mut opened));
        let theirs = theirs.map_err(|errno| Errno(errno.raw_os_error() as u32));
        // When a rename has both a misplaced slash and a folder inside another, Linux versions differ.
        let both_apply = (&operation, &ours, &theirs);
        if let (Operation::Rename { .. }, Err(Errno(ENOTDIR)), Err(Errno(EINVAL | ENOTEMPTY))) = both_apply {
            continue;
        }
        assert_eq!(ours, theirs, "seed {seed}, step {step}: {user:?} {operation:?} {path}");
        if let (Some(opened), Operation::Open { flags, .. }) = (opened, operation) {
            let list = if flags & (O_ACCMODE | O_PATH) == O_RDWR { &mut files } else { &mut starts };
            list.push((file, opened));
            if list.len() > 4 {
                fs.release(list.remove(0).0);
            }
        }
    }
    files.into_iter().chain(starts).for_each(|(inode, _)| fs.release(inode));
    assert_same_tree(&fs, fs.root(), tree.path());
    remove_all_in(&mut fs, "");
    assert_eq!(
        (fs.usage().free_pages, fs.usage().free_inodes, FREE_FRAMES.get()),
        (CAPACITY, CAPACITY, CAPACITY)
    );
}

fn remove_all_in(fs: &mut Fs, folder: &str) {
    let name = |entry: &unikiln_fs::Entry<'_>| format!("{folder}/{}", str::from_utf8(entry.name).unwrap());
    for path in entries(fs, find(fs, &format!("{folder}/"))).iter().map(name).collect::<Vec<_>>() {
        if fs.unlink(at(&path)).is_err() {
            remove_all_in(fs, &path);
            fs.rmdir(at(&path)).unwrap();
        }
    }
}

#[test]
fn random_operations_agree_with_the_host() {
    umask(Mode::empty());
    let own = User { uid: geteuid().as_raw(), gid: getegid().as_raw(), groups: &[] };
    let mut users = vec![own];
    if own == User::ROOT && set_thread_groups(&[]).is_ok() {
        users.extend([
            own,
            own,
            User { uid: 1001, gid: 1001, groups: &[] },
            User { uid: 1002, gid: 1001, groups: &[] },
        ]);
    }
    let seeds = std::env::var("UNIKILN_SEEDS").map_or(200, |count| count.parse().unwrap());
    (0..seeds).for_each(|seed| compare(seed, &users));
}
