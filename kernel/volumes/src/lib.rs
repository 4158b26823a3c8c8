//! Volumes: ext4 on the machine's disks, as a filesystem of the VFS.
//!
//! The kernel's command line names them. They are mounted before the program starts, written back at intervals, and
//! closed when it ends.
#![no_std]

extern crate alloc;

mod data;
mod mounted;
mod names;

use alloc::{format, string::String, vec::Vec};
use linux_raw_sys::general::{EXT4_SUPER_MAGIC, MS_RDONLY};
use mounted::{Drive, Mounted};
use unikiln_abi::command_line::{CommandLine, VolumeSetting};
pub use unikiln_ext4::Time;
use unikiln_fs::{At, Follow, Location, Mount, Nature};
use unikiln_hal::sync::Once;
use unikiln_hal::{Disk, console};

static EXT4: Nature = Nature { name: "ext4", magic: EXT4_SUPER_MAGIC, is_generated: false };
static VOLUMES: Once<Vec<&'static Mounted>> = Once::new();

/// Mounts what the command line names, in its order. An error is a sentence for the user.
pub fn mount_all(root: &Location, command_line: CommandLine, clock: fn() -> Time) -> Result<(), String> {
    let mut volumes = Vec::new();
    let outcome = command_line.volumes().try_for_each(|text| {
        let setting = VolumeSetting::parse(text)
            .ok_or("Write a volume as unikiln.volume=LABEL:/PATH, with :ro after it to keep it as it is.")?;
        let [source, path] = [setting.source, setting.path].map(String::from_utf8_lossy);
        mount(root, &setting, clock, &mut volumes)
            .map_err(|cause| format!("The volume {source} for {path} {cause}."))
    });
    if !volumes.is_empty() {
        VOLUMES.set(volumes);
    }
    outcome
}

fn mount(
    root: &Location,
    setting: &VolumeSetting,
    clock: fn() -> Time,
    volumes: &mut Vec<&'static Mounted>,
) -> Result<(), String> {
    let disk = find_disk(setting.source)?;
    if volumes.iter().any(|other| core::ptr::eq(other.disk, disk)) {
        return Err("is named twice".into());
    }
    if disk.is_read_only() && !setting.is_read_only {
        return Err("is on a read-only disk: add :ro".into());
    }
    let point = make_folders(root, setting.path).ok_or("needs a folder there, other than the root")?;
    let (mounted, stat) = Mounted::open(disk, setting, clock).map_err(|error| format!("{error}"))?;
    volumes.push(mounted);
    let flags = if setting.is_read_only { MS_RDONLY } else { 0 };
    let mount = Mount::new(names::Ext4(mounted), &EXT4, &stat);
    point.attach(&mount, flags).map_err(|errno| format!("cannot be mounted: error {}", errno.0))
}

/// By its device, or by the label of its filesystem.
fn find_disk(source: &[u8]) -> Result<&'static Disk, &'static str> {
    let mut found = Disk::all().iter().filter(|&disk| match source.strip_prefix(b"/dev/") {
        Some(name) => disk.name().as_bytes() == name,
        None => unikiln_ext4::label(&Drive(disk))
            .is_ok_and(|label| label.split(|&byte| byte == 0).next() == Some(source)),
    });
    match (found.next(), found.next()) {
        (Some(disk), None) => Ok(disk),
        (None, _) => Err("is on none of the machine's disks"),
        _ => Err("is the label of several disks: give each a label of its own"),
    }
}

/// As `mkdir -p`.
fn make_folders(root: &Location, path: &[u8]) -> Option<Location> {
    for end in (1..=path.len()).filter(|&end| path.get(end).is_none_or(|&byte| byte == b'/')) {
        // The lookup below says whether a failure matters.
        _ = At::as_kernel(root, &path[..end]).mkdir(0o755);
    }
    At::as_kernel(root, path).lookup(Follow::Yes).ok().filter(|folder| folder.is_folder() && folder != root)
}

/// Whether there is a volume to write back and to stop.
#[inline]
pub fn is_any_mounted() -> bool {
    VOLUMES.get().is_some()
}

/// Makes all that has been written so far durable. It parks, so no lock may be held.
pub fn write_back() {
    // A page whose write fails stays dirty, for `fsync` or the stop to report.
    _ = unikiln_fs::write_back_all();
    for volume in VOLUMES.get().into_iter().flatten() {
        _ = volume.sync();
    }
}

/// Leaves every volume clean, and read-only. Returns false if some data did not reach its disk. It parks.
pub fn stop() -> bool {
    let Some(volumes) = VOLUMES.get() else { return true };
    let written = unikiln_fs::write_back_all().inspect_err(|errno| {
        console::log(format_args!(
            "unikiln: Some files could not be written to their volume: error {}.",
            errno.0
        ));
    });
    volumes.iter().fold(written.is_ok(), |is_whole, volume| volume.close().is_ok() & is_whole)
}
