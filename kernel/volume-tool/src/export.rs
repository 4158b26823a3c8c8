//! Copying out of a volume. A guest wrote it, so nothing in it may lead outside the destination: no link below that is
//! followed, and no device or set-user-ID file is made.

use crate::volume::{Volume, is_folder, kind};
use anyhow::{Context, Result, bail, ensure};
use linux_raw_sys::general::{S_IFDIR, S_IFLNK, S_IFREG};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};
use unikiln_ext4::Stat;

/// `None` for a path that ends in `.` or is the root, which stands for a folder's contents.
pub fn last_name(path: &Path) -> Option<&OsStr> {
    path.file_name().filter(|_| !path.as_os_str().as_bytes().ends_with(b"/."))
}

/// As `cp -R`.
pub fn get(volume: &mut Volume, from: &Path, to: &Path) -> Result<()> {
    let stat = volume.find(from)?.with_context(|| format!("The volume has no {}", from.display()))?;
    match last_name(from) {
        Some(name) if to.is_dir() => entry(volume, &stat, &to.join(name)),
        None if to.is_dir() => children(volume, &stat, to),
        _ => entry(volume, &stat, to),
    }
}

fn children(volume: &mut Volume, folder: &Stat, to: &Path) -> Result<()> {
    for name in volume.names(folder.inode)? {
        let child = volume
            .child(folder.inode, &name)?
            .context("A folder of the volume lists a name that it lacks")?;
        // A damaged volume could list one folder in many places.
        let is_own = !is_folder(&child) || volume.call(|volume| volume.parent(child.inode))? == folder.inode;
        ensure!(is_own, "A folder of the volume is in two places. Repair it with e2fsck");
        entry(volume, &child, &to.join(OsStr::from_bytes(&name)))?;
    }
    Ok(())
}

fn entry(volume: &mut Volume, stat: &Stat, to: &Path) -> Result<()> {
    let cannot_write = || format!("Cannot write {}", to.display());
    match kind(stat.metadata.mode) {
        S_IFDIR if to.symlink_metadata().is_ok_and(|old| old.is_dir()) => children(volume, stat, to),
        S_IFDIR => {
            fs::DirBuilder::new().mode(0o700).create(to).with_context(cannot_write)?;
            children(volume, stat, to)?;
            set_attributes(&File::open(to)?, stat).with_context(cannot_write)
        }
        S_IFREG | S_IFLNK => replace(volume, stat, to).with_context(cannot_write),
        _ => {
            eprintln!("Left out {}, which is a socket, a pipe or a device.", to.display());
            Ok(())
        }
    }
}

/// What had the name stays until the copy is whole.
fn replace(volume: &mut Volume, stat: &Stat, to: &Path) -> Result<()> {
    if to.symlink_metadata().is_ok_and(|old| !old.is_file() && !old.is_symlink()) {
        bail!("something that is not a file has that name");
    }
    let partial = to.with_file_name(format!(".unikiln-{}.partial", std::process::id()));
    let mut make = || {
        if kind(stat.metadata.mode) == S_IFLNK {
            let target = volume.call(|volume| volume.read_link(stat.inode))?;
            return Ok(symlink(OsStr::from_bytes(&target), &partial)?);
        }
        let file = File::options().write(true).create_new(true).mode(0o600).open(&partial)?;
        volume.copy_data(stat, &file)?;
        set_attributes(&file, stat)
    };
    make().and_then(|()| Ok(fs::rename(&partial, to)?)).inspect_err(|_| _ = fs::remove_file(&partial))
}

fn set_attributes(file: &File, stat: &Stat) -> Result<()> {
    let mtime = stat.metadata.mtime;
    file.set_modified(UNIX_EPOCH + Duration::new(mtime.seconds.max(0) as u64, mtime.nanoseconds))?;
    Ok(file.set_permissions(Permissions::from_mode(stat.metadata.mode & 0o777))?)
}
