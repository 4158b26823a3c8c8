use linux_raw_sys::general::{DT_DIR, O_CREAT, O_TRUNC, O_WRONLY};
use rustix::fs::{CWD, FileType, Mode, mknodat};
use std::cell::{Cell, RefCell};
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};
use std::path::Path;
use std::process::Command;
use std::sync::Once;
use tempfile::TempDir;
use unikiln_fs::{At, Follow, Hooks, Inode, Location, Time, Unmap, User};

pub const CAPACITY: u64 = 100_000;
pub const GUEST: User = User { uid: 1000, gid: 1000, groups: &[] };

thread_local! {
    pub static SECONDS: Cell<i64> = const { Cell::new(0) };
    /// What the hooks were told.
    pub static UNMAPPED: RefCell<Vec<(u64, Range<u64>, Unmap)>> = const { RefCell::new(Vec::new()) };
    pub static EVENTS: RefCell<Vec<(u64, u32, String)>> = const { RefCell::new(Vec::new()) };
}

/// The frames that this thread made, and that still live.
pub fn frames_used() -> usize {
    let memory = unikiln_hal::memory_use();
    memory.total_pages - memory.free_pages
}

/// The number of the error, or 0.
pub fn errno<T>(result: unikiln_fs::Result<T>) -> u32 {
    result.err().map_or(0, |error| error.0)
}

pub struct Fs {
    pub root: Location,
}

impl Fs {
    pub fn mount(image: &'static [u8], capacity: u64) -> unikiln_fs::Result<Self> {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            unikiln_fs::install(Hooks {
                now: || Time { seconds: SECONDS.get(), nanoseconds: 0 },
                unmap: |inode, bytes, which| {
                    UNMAPPED.with_borrow_mut(|all| all.push((inode.number(), bytes, which)))
                },
                notify: |inode, event, _, name| {
                    let name = String::from_utf8_lossy(name).into();
                    EVENTS.with_borrow_mut(|all| all.push((inode.number(), event, name)));
                },
            })
        });
        unikiln_fs::mount_root(image, capacity).map(|root| Self { root })
    }

    /// A path, walked by root.
    pub fn at<'a>(&'a self, path: &'a str) -> At<'a> {
        At::as_kernel(&self.root, path.as_bytes())
    }

    pub fn as_guest<'a>(&'a self, path: &'a str) -> At<'a> {
        At { user: GUEST, ..self.at(path) }
    }

    #[track_caller]
    pub fn find(&self, path: &str) -> Location {
        self.at(path).lookup(Follow::No).unwrap()
    }

    pub fn path_of(&self, location: &Location) -> String {
        let path = location.path(&self.root).unwrap();
        let notes = [(path.is_deleted, " (deleted)"), (!path.is_reachable, " (unreachable)")];
        let notes: String = notes.iter().filter(|note| note.0).map(|note| note.1).collect();
        String::from_utf8(path.text).unwrap() + &notes
    }

    #[track_caller]
    pub fn write(&self, path: &str, bytes: &[u8]) {
        let file = self.at(path).open(O_CREAT | O_TRUNC | O_WRONLY, 0o644).unwrap();
        assert_eq!(file.write(0, bytes), Ok(bytes.len()));
    }
}

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub inode: u64,
    pub kind: u8,
    pub name: Vec<u8>,
    pub next: u64,
}

/// The first entry at or after `cookie`.
pub fn entry_from(folder: &Inode, cookie: u64) -> unikiln_fs::Result<Option<Entry>> {
    let mut first = None;
    folder.list(cookie, &mut |entry| {
        first =
            Some(Entry { inode: entry.inode, kind: entry.kind, name: entry.name.into(), next: entry.next });
        false
    })?;
    Ok(first)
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
    Fs::mount(image, CAPACITY).unwrap()
}

pub fn sample() -> Fs {
    mount(image_of(sample_tree().path(), &["--all-root"]))
}

pub fn contents(file: &Inode) -> Vec<u8> {
    let mut bytes = vec![0xee; file.size() as usize + 1];
    let len = file.read(0, &mut bytes).unwrap();
    bytes.truncate(len);
    bytes
}

/// All but `.` and `..`.
pub fn entries(folder: &Inode) -> Vec<Entry> {
    let from = |cookie| entry_from(folder, cookie).unwrap();
    std::iter::successors(from(0), |entry| from(entry.next)).skip(2).collect()
}

pub fn child(folder: &Location, name: &[u8]) -> unikiln_fs::Result<Location> {
    At::as_kernel(folder, name).lookup(Follow::No)
}

pub fn assert_same_tree(inode: &Location, host: &Path) {
    let (ours, theirs) = (inode.stat(), host.symlink_metadata().unwrap());
    assert_eq!((ours.mode, ours.uid, ours.gid), (theirs.mode(), theirs.uid(), theirs.gid()), "{host:?}");
    if theirs.is_dir() {
        let mut names: Vec<_> = fs::read_dir(host).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        let mut entries = entries(inode);
        names.sort();
        entries.sort_by(|one, other| one.name.cmp(&other.name));
        assert!(
            entries.iter().map(|entry| &entry.name).eq(names.iter().map(|name| name.as_bytes())),
            "{host:?}"
        );
        let subfolders = entries.iter().filter(|entry| u32::from(entry.kind) == DT_DIR).count();
        assert_eq!(ours.links as usize, 2 + subfolders, "{host:?}");
        for (entry, name) in entries.iter().zip(&names) {
            let child = child(inode, &entry.name).unwrap();
            assert_eq!((entry.inode, u32::from(entry.kind) << 12), (child.stat().inode, child.kind()));
            assert_same_tree(&child, &host.join(name));
        }
        return;
    }
    assert_eq!((ours.size, ours.links.into()), (theirs.size(), theirs.nlink()), "{host:?}");
    if theirs.is_file() {
        assert!(contents(inode) == fs::read(host).unwrap(), "{host:?}");
    } else if theirs.is_symlink() {
        assert_eq!(inode.readlink(0).unwrap(), host.read_link().unwrap().as_os_str().as_bytes());
    } else if theirs.file_type().is_char_device() {
        assert_eq!(u64::from(ours.rdev), theirs.rdev());
    }
}

pub fn remove_all_in(folder: &Location) {
    for entry in entries(folder) {
        let at = At::as_kernel(folder, &entry.name);
        if at.unlink().is_err() {
            remove_all_in(&at.lookup(Follow::No).unwrap());
            at.rmdir().unwrap();
        }
    }
}
