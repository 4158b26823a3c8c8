//! Seeded operations on our filesystem and on the host's must give the same results and the same tree.
//! Run as root, they are made by several users. `UNIKILN_SEEDS` sets how many sequences to try.

use crate::operation::{Operation, Outcome, pick, random_path};
use crate::support::*;
use linux_raw_sys::errno::{EINVAL, ENOTDIR, ENOTEMPTY};
use linux_raw_sys::general::{MS_RDONLY, O_ACCMODE, O_PATH, O_RDWR, S_IFREG};
use rustix::fs::{
    self as host, Access, AtFlags, FallocateFlags, FileType, Gid, Mode, OFlags, RenameFlags, Uid,
};
use rustix::mount::{
    MountFlags, MountPropagationFlags, UnmountFlags, mount as mount_new, mount_bind, mount_change,
    mount_remount, unmount,
};
use rustix::process::{getegid, geteuid, umask};
use rustix::thread::{UnshareFlags, set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use std::os::fd::OwnedFd;
use std::path::Path;
use unikiln_fs::{At, Errno, File, Follow, Location, Mount, Stat, Time, User, WhenBusy};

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

/// Gives this thread its own mounts, which needs root. The host's are left alone.
#[allow(deprecated)]
fn has_private_mounts() -> bool {
    rustix::thread::unshare(UnshareFlags::NEWNS).is_ok()
        && mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC).is_ok()
}

/// Covers `w/e` with a tmpfs, shows `w/a/b` at `w/a/a` too, and shows it read-only at `w/d`.
fn mount_on_both(fs: &Fs, tree: &Path) {
    mount_new("tmpfs", tree.join("w/e"), "tmpfs", MountFlags::empty(), None).unwrap();
    let tmpfs = Mount::tmpfs(&Stat::blank(0, 0o1777, Time::default()), CAPACITY, CAPACITY);
    fs.find("/w/e").attach(&tmpfs, 0).unwrap();
    std::fs::create_dir(tree.join("w/d")).unwrap();
    fs.at("/w/d").mkdir(0o777).unwrap();
    for point in ["w/a/a", "w/d"] {
        mount_bind(tree.join("w/a/b"), tree.join(point)).unwrap();
        fs.find(point).bind(&fs.find("/w/a/b"), 0).unwrap();
    }
    mount_remount(tree.join("w/d"), MountFlags::BIND | MountFlags::RDONLY, "").unwrap();
    fs.find("/w/d").remount(MS_RDONLY).unwrap();
}

/// Does random operations below `top` and in the host's folder, and compares each result.
pub fn compare_operations(
    seed: u64,
    users: &[User<'static>],
    (root, top): (&Location, Location),
    host: &Path,
) {
    let random = &mut fastrand::Rng::with_seed(seed);
    let top = (File::from(top), host::open(host, OFlags::PATH, Mode::empty()).unwrap());
    let (mut starts, mut files) = (Vec::new(), Vec::<(File, OwnedFd)>::new());
    for step in 0..STEPS {
        let (operation, mut user) = (Operation::random(random, users), pick(random, users));
        let mut path = random_path(random);
        let (folder, descriptor) = match random.u8(..10) {
            _ if operation.needs_open_file() && files.is_empty() => continue,
            _ if operation.needs_open_file() => &files[random.usize(..files.len())],
            0..3 if !starts.is_empty() => &starts[random.usize(..starts.len())],
            3 => {
                path = format!("../{path}");
                &top
            }
            _ => &top,
        };
        let at = At { user, thread: 0, root, folder, path: path.as_bytes(), rules: unikiln_fs::Rules::NONE };
        if let (Operation::Link { .. }, Ok(source)) = (&operation, at.lookup(Follow::No)) {
            // Whether others may link a file is a setting of the host.
            user = if source.stat().uid == user.uid { user } else { users[0] };
        }
        let (mut file, mut opened) = (None, None);
        let ours = operation.apply(At { user, ..at }, &mut file);
        let theirs = as_user(user, || apply_to_host(&operation, (descriptor, &path), &mut opened));
        let theirs = theirs.map_err(|errno| Errno(errno.raw_os_error() as u32));
        // When a rename has both a misplaced slash and a folder inside another, Linux versions differ.
        let both_apply = (&operation, &ours, &theirs);
        if let (Operation::Rename { .. }, Err(Errno(ENOTDIR)), Err(Errno(EINVAL | ENOTEMPTY))) = both_apply {
            continue;
        }
        assert_eq!(ours, theirs, "seed {seed}, step {step}: {user:?} {operation:?} {path}");
        if let (Some(both), Operation::Open { flags, .. }) = (file.zip(opened), operation) {
            let list = if flags & (O_ACCMODE | O_PATH) == O_RDWR { &mut files } else { &mut starts };
            list.push(both);
            if list.len() > 4 {
                list.remove(0);
            }
        }
    }
}

fn compare(seed: u64, users: &[User<'static>], has_mounts: bool) {
    let tree = sample_tree();
    // Opening a FIFO would wait for its other end.
    std::fs::remove_file(tree.path().join("w/a/b/e")).unwrap();
    let fs = mount(image_of(tree.path(), if seed.is_multiple_of(2) { &[] } else { &["-Enoinline_data"] }));
    if has_mounts {
        mount_on_both(&fs, tree.path());
    }
    compare_operations(seed, users, (&fs.root, fs.find("/w")), &tree.path().join("w"));
    for mount in fs.root.mount().subtree().unwrap().into_iter().skip(1) {
        let host = tree.path().join(&fs.path_of(&mount.root())[1..]);
        if mount.nature().name == "tmpfs" {
            assert_same_tree(&mount.root(), &host);
        }
        unmount(host, UnmountFlags::DETACH).unwrap();
        mount.root().unmount(WhenBusy::Detach).unwrap();
    }
    assert_same_tree(&fs.root, tree.path());
    remove_all_in(&fs.root);
    let usage = fs.root.usage();
    assert_eq!((usage.free_pages, usage.free_inodes, frames_used()), (CAPACITY, CAPACITY, 0), "seed {seed}");
}

/// Root and two others if the test runs as root, and otherwise whoever runs it.
pub fn users() -> Vec<User<'static>> {
    umask(Mode::empty());
    let own = User { uid: geteuid().as_raw(), gid: getegid().as_raw(), groups: &[] };
    if own != User::ROOT || set_thread_groups(&[]).is_err() {
        return vec![own];
    }
    vec![
        own,
        own,
        own,
        User { uid: 1001, gid: 1001, groups: &[] },
        User { uid: 1002, gid: 1001, groups: &[] },
    ]
}

pub fn seeds(usually: u64) -> std::ops::Range<u64> {
    0..std::env::var("UNIKILN_SEEDS").map_or(usually, |count| count.parse().unwrap())
}

#[test]
fn random_operations_agree_with_the_host() {
    let users = users();
    seeds(150).for_each(|seed| compare(seed, &users, false));
}

#[test]
#[ignore = "needs root"]
fn random_operations_across_mounts_agree_with_the_host() {
    assert!(has_private_mounts(), "this thread cannot have mounts of its own");
    let users = users();
    seeds(100).for_each(|seed| compare(seed, &users, true));
}
