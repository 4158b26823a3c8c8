use rustix::fs::{CWD, FileType, Mode, mknodat};
use std::cell::Cell;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use tempfile::TempDir;
use unikiln_fs::{At, Entry, FileSystem, Follow, Inode, PAGE_BYTES, Page, Time, User};

pub type Fs = FileSystem<Frame>;
pub const CAPACITY: u64 = 100_000;

thread_local! {
    pub static FREE_FRAMES: Cell<u64> = const { Cell::new(CAPACITY) };
    pub static SECONDS: Cell<i64> = const { Cell::new(0) };
}

struct Memory(Mutex<[u8; PAGE_BYTES]>);

impl Drop for Memory {
    fn drop(&mut self) {
        FREE_FRAMES.set(FREE_FRAMES.get() + 1);
    }
}

#[derive(Clone)]
pub struct Frame(Arc<Memory>);

impl Page for Frame {
    fn zeroed() -> Option<Self> {
        FREE_FRAMES.set(FREE_FRAMES.get().checked_sub(1)?);
        Some(Self(Arc::new(Memory(Mutex::new([0; PAGE_BYTES])))))
    }

    fn with<R>(&self, f: impl FnOnce(&[u8; PAGE_BYTES]) -> R) -> R {
        f(&self.0.0.lock().unwrap())
    }

    fn with_mut<R>(&self, f: impl FnOnce(&mut [u8; PAGE_BYTES]) -> R) -> R {
        f(&mut self.0.0.lock().unwrap())
    }
}

pub fn now() -> Time {
    Time { seconds: SECONDS.get(), nanoseconds: 0 }
}

pub fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251 + 1) as u8).collect()
}

/// A small tree under `w/`, with each kind of inode and files on each side of a page's end.
pub fn sample_tree() -> TempDir {
    let tree = TempDir::new().unwrap();
    let top = tree.path().join("w");
    for folder in ["a/a", "a/b/c", "e"] {
        fs::create_dir_all(top.join(folder)).unwrap();
    }
    for (file, len) in [("b", 3 * 4096 + 100), ("a/c", 4096), ("a/b/a", 10), ("a/b/b", 0), ("a/b/d", 8191)] {
        fs::write(top.join(file), pattern(len)).unwrap();
    }
    fs::hard_link(top.join("b"), top.join("a/d")).unwrap();
    symlink("a/b", top.join("c")).unwrap();
    symlink("c", top.join("a/e")).unwrap();
    mknodat(CWD, top.join("a/b/e"), FileType::Fifo, Mode::RUSR, 0).unwrap();
    tree
}

pub fn image_of(tree: &Path, options: &[&str]) -> &'static [u8] {
    let output = TempDir::new().unwrap();
    let image = output.path().join("image");
    let status = Command::new("mkfs.erofs").arg("--quiet").args(options).args([&image, tree]).status();
    assert!(status.expect("mkfs.erofs, from erofs-utils, is on the PATH").success());
    fs::read(image).unwrap().leak()
}

pub fn mount(image: &'static [u8]) -> Fs {
    Fs::mount(image, CAPACITY, now).unwrap()
}

pub fn sample() -> Fs {
    mount(image_of(sample_tree().path(), &["--all-root"]))
}

/// An absolute path, walked by root.
pub fn at(path: &str) -> At<'_> {
    At { user: User::ROOT, root: None, folder: Inode(0), path: path.as_bytes() }
}

pub fn find(fs: &Fs, path: &str) -> Inode {
    fs.lookup(at(path), Follow::No).unwrap()
}

pub fn contents(fs: &Fs, inode: Inode) -> Vec<u8> {
    let mut bytes = vec![0xee; fs.stat(inode).unwrap().size as usize + 1];
    let len = fs.read(inode, 0, &mut bytes).unwrap();
    bytes.truncate(len);
    bytes
}

/// All but `.` and `..`.
pub fn entries(fs: &Fs, folder: Inode) -> Vec<Entry<'_>> {
    let from = |cookie| fs.readdir(folder, cookie).unwrap();
    std::iter::successors(from(0), |entry| from(entry.next)).skip(2).collect()
}

pub fn assert_same_tree(fs: &Fs, inode: Inode, host: &Path) {
    let (ours, theirs) = (fs.stat(inode).unwrap(), host.symlink_metadata().unwrap());
    assert_eq!((ours.mode, ours.uid, ours.gid), (theirs.mode(), theirs.uid(), theirs.gid()), "{host:?}");
    if theirs.is_dir() {
        let mut names: Vec<_> = fs::read_dir(host).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        let mut entries = entries(fs, inode);
        names.sort();
        entries.sort_by_key(|entry| entry.name);
        assert!(
            entries.iter().map(|entry| entry.name).eq(names.iter().map(|name| name.as_bytes())),
            "{host:?}"
        );
        let subfolders = entries.iter().filter(|entry| fs.stat(entry.inode).unwrap().is_folder()).count();
        assert_eq!(ours.links as usize, 2 + subfolders, "{host:?}");
        for (entry, name) in entries.iter().zip(&names) {
            let by_name = At { user: User::ROOT, root: None, folder: inode, path: entry.name };
            assert_eq!(fs.lookup(by_name, Follow::No), Ok(entry.inode));
            assert_eq!(u32::from(entry.kind) << 12, fs.stat(entry.inode).unwrap().kind());
            assert_same_tree(fs, entry.inode, &host.join(name));
        }
        return;
    }
    assert_eq!((ours.size, ours.links.into()), (theirs.size(), theirs.nlink()), "{host:?}");
    if theirs.is_file() {
        assert!(contents(fs, inode) == fs::read(host).unwrap(), "{host:?}");
    } else if theirs.is_symlink() {
        assert_eq!(fs.readlink(inode).unwrap(), host.read_link().unwrap().as_os_str().as_bytes());
    } else if theirs.file_type().is_char_device() {
        assert_eq!(u64::from(ours.rdev), theirs.rdev());
    }
}
