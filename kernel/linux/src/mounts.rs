//! The filesystems that every machine has: the root, with the nodes of `/dev`, and `/proc` and `/sys`.

use crate::file::device::NODES;
use crate::time::SECOND;
use crate::{PROCESSES, Result, dnotify, inotify, process, terminal};
use linux_raw_sys::general::S_IFCHR;
use unikiln_fs::{At, Hooks, Location, Time};
use unikiln_hal::sync::{AtomicBool, Mutex, Once, Rank};
use unikiln_hal::{memory_use, time};

/// Where there is a `/proc`, these follow redirection, and come before the nodes of the same names.
const LINKS: [(&[u8], &[u8]); 4] = [
    (b"/dev/fd", b"/proc/self/fd"),
    (b"/dev/stdin", b"/proc/self/fd/0"),
    (b"/dev/stdout", b"/proc/self/fd/1"),
    (b"/dev/stderr", b"/proc/self/fd/2"),
];

static ROOT: Once<Location> = Once::new();
static HAS_SPECIAL_FILES: AtomicBool = AtomicBool::new(false);

/// Mounts the image. Its writable layer may take seven eighths of memory.
pub fn start(image: &'static [u8]) -> Result<Location> {
    let notify = if PROCESSES { tell_watchers } else { |_: &_, _, _, _: &_| {} };
    unikiln_fs::install(Hooks { now, unmap: process::unmap_file, notify });
    let capacity_pages = memory_use().total_pages as u64 * 7 / 8;
    #[cfg(all(target_os = "none", feature = "network", feature = "processes"))]
    if unikiln_hal::RootDisk::get().is_some() {
        let read =
            |first, pages: &mut _| unikiln_hal::RootDisk::get().is_some_and(|disk| disk.read(first, pages));
        return Ok(ROOT.set(unikiln_fs::mount_root_from(read, capacity_pages)?).clone());
    }
    let root = unikiln_fs::mount_root(image, capacity_pages)?;
    Ok(ROOT.set(root).clone())
}

fn tell_watchers(inode: &unikiln_fs::Inode, event: u32, cookie: u32, name: &[u8]) {
    inotify::notify(inode, event, cookie, name);
    dnotify::notify(inode, event, cookie);
}

pub fn now() -> Time {
    let now = time::realtime();
    Time { seconds: (now / SECOND).cast_signed(), nanoseconds: (now % SECOND) as u32 }
}

/// The machine's own root, whatever a process has made its.
pub fn root() -> &'static Location {
    &ROOT
}

/// Comes before a program's path is walked. A program that passes none boots without this work.
#[inline]
pub fn add_special_files() {
    if !HAS_SPECIAL_FILES.load() {
        add_special_files_once();
    }
}

/// What the image already has at one of these paths stays.
#[cold]
fn add_special_files_once() {
    static ADDING: Mutex<()> = Mutex::new(Rank::Control, ());
    let _adding = ADDING.lock();
    if HAS_SPECIAL_FILES.load() {
        return;
    }
    let at = |path| At::as_kernel(root(), path);
    let add_device = |path, number| _ = at(path).mknod(S_IFCHR | 0o666, number);
    for (name, target) in LINKS.into_iter().filter(|_| PROCESSES) {
        let _ = at(name).symlink(target);
    }
    NODES.iter().for_each(|&(path, number, _)| add_device(path, number));
    let _ = at(b"/dev/shm").mkdir(0o1777);
    if PROCESSES {
        let _ = at(b"/dev/pts").mkdir(0o755);
        add_device(b"/dev/ptmx", terminal::MULTIPLEXER);
        add_device(b"/dev/tty", terminal::CONTROLLING);
    }
    #[cfg(feature = "processes")]
    for (path, tree) in [(&b"/proc"[..], crate::proc::Tree::Proc), (b"/sys", crate::proc::Tree::Sys)] {
        use linux_raw_sys::general::{MS_NODEV, MS_NOEXEC, MS_NOSUID};
        let point = at(path).lookup(unikiln_fs::Follow::No);
        let _ = point.and_then(|point| point.attach(&tree.mount(), MS_NOSUID | MS_NODEV | MS_NOEXEC));
    }
    HAS_SPECIAL_FILES.store(true);
}
