//! Crossing mounts, what they refuse, and when they are freed.

use crate::support::*;
use linux_raw_sys::errno::*;
use linux_raw_sys::general::*;
use unikiln_fs::{
    At, Entry, FileSystem, Follow, Inode, Link, Location, Mount, Nature, Result, Stat, Time, User, WhenBusy,
};
use unikiln_hal::sync::Shared;

fn mount_tmpfs(fs: &Fs, path: &str, pages: u64) {
    fs.find(path)
        .attach(&Mount::tmpfs(&Stat::blank(0, 0o1777, Time::default()), pages, CAPACITY), 0)
        .unwrap();
}

fn unmount(fs: &Fs, path: &str) -> u32 {
    errno(fs.find(path).unmount(WhenBusy::Refuse))
}

#[test]
fn a_mount_hides_its_folder_until_it_goes() {
    let fs = sample();
    mount_tmpfs(&fs, "/w/a/b", 1);
    fs.write("/w/c/first", b"1");
    mount_tmpfs(&fs, "/w/a/b", 1);
    assert_eq!(entries(&fs.find("/w/a/b")), []);
    assert_ne!(fs.find("/w/a/b").stat().device, fs.root.stat().device);
    assert!(fs.find("/w/a/b/..") == fs.find("/w/a"));
    assert_eq!(unmount(&fs, "/w/a/b"), 0);
    assert_eq!(fs.path_of(&fs.find("/w/c/first")), "/w/a/b/first");
    assert_eq!(unmount(&fs, "/w/a/b"), 0);
    assert_eq!((contents(&fs.find("/w/a/b/a")), frames_used()), (pattern(10), 0));
    assert_eq!((unmount(&fs, "/w/a/b"), unmount(&fs, "/")), (EINVAL, EBUSY));
}

#[test]
fn names_stay_on_their_mount() {
    let fs = sample();
    fs.find("/w/e").bind(&fs.find("/w/a"), 0).unwrap();
    assert_eq!(errno(fs.at("/w/e/c").rename(&fs.at("/w/a/z"), 0)), EXDEV);
    assert_eq!(errno(fs.at("/w/e/z").link(&fs.find("/w/a/c"))), EXDEV);
    assert_eq!(errno(fs.at("/w/e").rmdir()), EBUSY);
    assert_eq!(errno(fs.at("/w/e").rename(&fs.at("/z"), 0)), EBUSY);
    assert_eq!(errno(fs.at("/w/a/a").rename(&fs.at("/w/e"), 0)), EBUSY);
    assert_eq!(errno(fs.find("/w/b").bind(&fs.root, 0)), ENOTDIR);
    fs.find("/w/b").bind(&fs.find("/w/c/a"), 0).unwrap();
    assert_eq!((contents(&fs.find("/w/b")), errno(fs.at("/w/b").unlink())), (pattern(10), EBUSY));
    assert_eq!(fs.find("/w/b").mount().root_path().unwrap(), b"/w/a/b/a");
}

#[test]
fn a_mount_in_use_is_busy_but_can_be_detached() {
    let fs = sample();
    mount_tmpfs(&fs, "/w/e", 10);
    fs.at("/w/e/inner").mkdir(0o755).unwrap();
    mount_tmpfs(&fs, "/w/e/inner", 10);
    assert_eq!(unmount(&fs, "/w/e"), EBUSY);
    fs.write("/w/e/lost", b"1");
    fs.write("/w/e/inner/kept", b"2");
    let kept = fs.find("/w/e/inner/kept");
    assert_eq!(unmount(&fs, "/w/e/inner"), EBUSY);
    fs.find("/w/e").unmount(WhenBusy::Detach).unwrap();
    assert_eq!((contents(&kept), frames_used()), (b"2".into(), 1));
    assert_eq!(fs.path_of(&kept), "/kept (unreachable)");
    assert_eq!(errno(kept.mount().root().bind(&fs.root, 0)), EINVAL);
    drop(kept);
    assert_eq!((frames_used(), errno(fs.at("/w/e").rmdir())), (0, 0));
}

#[test]
fn a_deep_tree_is_freed_with_its_last_mount() {
    let fs = sample();
    mount_tmpfs(&fs, "/w/e", 10);
    let deepest =
        (0..50_000).fold(fs.find("/w/e"), |folder, _| At::as_kernel(&folder, b"d").mkdir(0o755).unwrap());
    At::as_kernel(&deepest, b"f").mknod(0o600, 0).unwrap().write(0, b"x").unwrap();
    drop(deepest);
    let top = Shared::downgrade(fs.find("/w/e").inode());
    fs.find("/w/a").bind(&fs.find("/w/e/d"), 0).unwrap();
    assert_eq!((unmount(&fs, "/w/e"), frames_used()), (0, 1));
    assert_eq!((unmount(&fs, "/w/a"), frames_used(), top.strong_count()), (0, 0, 0));
}

#[test]
fn flags_belong_to_the_mount() {
    let fs = sample();
    fs.at("/w/a/null").mknod(S_IFCHR | 0o666, 0x103).unwrap();
    fs.find("/w/a/c").chmod(User::ROOT, 0o755).unwrap();
    fs.find("/w/e").bind(&fs.find("/w/a"), 0).unwrap();
    let writer = fs.at("/w/e/c").open(O_WRONLY, 0).unwrap();
    assert_eq!(errno(fs.find("/w/e").remount(MS_RDONLY)), EBUSY);
    drop(writer);
    fs.find("/w/e").remount(MS_RDONLY).unwrap();
    let attempts = |folder: &str| {
        let (file, new) = (format!("{folder}/c"), format!("{folder}/new"));
        let opened = errno(fs.at(&file).open(O_WRONLY, 0));
        [
            opened,
            errno(fs.find(&file).chmod(User::ROOT, 0o755)),
            errno(fs.at(&new).mkdir(0)),
            errno(fs.at(&new).rmdir()),
        ]
    };
    assert_eq!((attempts("/w/e"), attempts("/w/a")), ([EROFS; 4], [0; 4]));
    assert_eq!(errno(fs.at("/w/e/null").open(O_WRONLY, 0)), 0);
    fs.find("/w/e").remount(MS_NODEV | MS_NOEXEC).unwrap();
    assert_eq!(errno(fs.at("/w/e/null").open(O_WRONLY, 0)), EACCES);
    assert_eq!(errno(fs.find("/w/e/c").open_program(User::ROOT)), EACCES);
}

#[test]
fn a_tmpfs_has_its_own_size() {
    let fs = sample();
    mount_tmpfs(&fs, "/w/e", 2);
    let file = fs.at("/w/e/f").mknod(0o600, 0).unwrap();
    assert_eq!((file.write(0, &pattern(9000)), file.usage().free_pages), (Ok(8192), 0));
    assert_eq!(fs.root.usage().free_pages, CAPACITY);
}

#[test]
fn a_recursive_bind_copies_the_mounts_below_its_source() {
    let fs = sample();
    mount_tmpfs(&fs, "/w/a/b/c", 1);
    mount_tmpfs(&fs, "/w/a/a", 1);
    fs.write("/w/a/b/c/f", b"1");
    fs.find("/w/e").bind(&fs.find("/w/a/b"), 0).unwrap();
    assert_eq!(errno(fs.at("/w/e/c/f").lookup(Follow::No)), ENOENT);
    fs.find("/w/e").bind(&fs.find("/w/a/b"), MS_REC).unwrap();
    assert_eq!(contents(&fs.find("/w/e/c/f")), b"1");
    let paths: Vec<_> =
        fs.root.mount().subtree().unwrap().iter().map(|mount| fs.path_of(&mount.root())).collect();
    assert_eq!(paths, ["/", "/w/a/b/c", "/w/a/a", "/w/e", "/w/e", "/w/e/c"]);
}

#[test]
fn dot_dot_cannot_leave_a_bind_mount_by_a_rename() {
    let fs = sample();
    fs.find("/w/e").bind(&fs.find("/w/a/b"), 0).unwrap();
    let inside = fs.find("/w/e/c");
    fs.at("/w/a/b/c").rename(&fs.at("/w/out"), 0).unwrap();
    assert_eq!(errno(At { folder: &inside, ..fs.at("..") }.lookup(Follow::No)), ENOENT);
}

/// A folder of three links: `self` names the thread that asks, `file` jumps to a file, and `pipe` has no inode behind it.
struct Links(Location);

const LINK_NAMES: [&[u8]; 3] = [b"self", b"file", b"pipe"];

impl FileSystem for Links {
    fn lookup(&self, folder: &Shared<Inode>, name: &[u8]) -> Result<Option<Shared<Inode>>> {
        let number = (2..).zip(LINK_NAMES).find(|link| link.1 == name).map(|link| link.0);
        let stat = |number| Stat { links: 1, ..Stat::blank(number, S_IFLNK | 0o777, Time::default()) };
        number.map(|number| folder.adopt(name, &stat(number))).transpose()
    }

    fn list(&self, _: &Inode, _: u64, _: &mut dyn FnMut(Entry<'_>) -> bool) -> Result<()> {
        Ok(())
    }

    fn readlink(&self, _: &Inode, thread: u32) -> Result<Vec<u8>> {
        Ok(format!("../{thread}").into())
    }

    fn follow(&self, link: &Inode, thread: u32) -> Result<Link> {
        match link.number() {
            2 => self.readlink(link, thread).map(Link::Path),
            3 => Ok(Link::Jump(self.0.clone())),
            _ => Ok(Link::Itself),
        }
    }
}

#[test]
fn generated_links_know_who_asks_and_may_jump() {
    static NATURE: Nature = Nature { name: "links", magic: 0, is_generated: true };
    let fs = sample();
    let file = fs.root.anonymous(User::ROOT, 0o600).unwrap();
    let root = Stat { links: 2, ..Stat::blank(1, S_IFDIR | 0o555, Time::default()) };
    fs.find("/w/e").attach(&Mount::new(Links(Location::clone(&file)), &NATURE, &root), 0).unwrap();
    fs.write("/w/7", b"seven");
    assert_eq!(contents(&At { thread: 7, ..fs.at("/w/e/self") }.open(O_RDONLY, 0).unwrap()), b"seven");
    assert!(*fs.at("/w/e/file").open(O_RDWR, 0).unwrap() == *file);
    assert_eq!(fs.at("/w/e/pipe").open(O_WRONLY | O_CREAT, 0).unwrap().kind(), S_IFLNK);
    assert_eq!(errno(fs.at("/w/e/pipe").open(O_NOFOLLOW, 0)), ELOOP);
    assert_eq!(
        (errno(fs.at("/w/e/new").open(O_CREAT, 0)), errno(fs.at("/w/e/self").unlink())),
        (ENOENT, EPERM)
    );
}
