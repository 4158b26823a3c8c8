//! The program's root: the image's own EROFS bytes, under a writable layer in memory.

use std::{
    env, fs,
    os::unix::fs::{chroot, symlink},
};

use anyhow::{Context, Result};
use rustix::mount::{MountFlags, mount_move};

use crate::system::{self, mount};

/// On virtio, and on Xen.
const DISKS: [&str; 2] = ["/dev/vda", "/dev/xvdg"];

pub fn enter() -> Result<()> {
    let find = || DISKS.into_iter().find(|path| fs::metadata(path).is_ok());
    mount(system::wait_for(find).context("there is no disk")?, "/image", "erofs", MountFlags::RDONLY, c"")?;
    mount("tmpfs", "/layer", "tmpfs", MountFlags::NOATIME, c"size=100%")?;
    fs::create_dir("/layer/upper")?;
    fs::create_dir("/layer/work")?;
    fs::set_permissions("/layer/upper", fs::metadata("/image")?.permissions())?;
    let layers = c"lowerdir=/image,upperdir=/layer/upper,workdir=/layer/work,redirect_dir=on,volatile";
    mount("overlay", "/root", "overlay", MountFlags::NOATIME, layers)?;

    // Where it hides nothing, a plain tmpfs spares temporary files the cost of the overlay.
    if fs::read_dir("/image/tmp")?.next().is_none() {
        mount("tmpfs", "/root/tmp", "tmpfs", MountFlags::NOATIME, c"size=100%")?;
    }
    for folder in ["/dev", "/proc", "/sys"] {
        mount_move(folder, format!("/root{folder}")).with_context(|| format!("cannot move {folder}"))?;
    }

    fs::remove_file("/manifest")?;
    env::set_current_dir("/root")?;
    mount_move(".", "/")?;
    chroot(".")?;
    furnish_dev()
}

/// What devtmpfs leaves to user space.
pub fn furnish_dev() -> Result<()> {
    mount("tmpfs", "/dev/shm", "tmpfs", MountFlags::NOATIME, c"size=100%")?;
    mount("devpts", "/dev/pts", "devpts", MountFlags::empty(), c"")?;
    symlink("/proc/self/fd", "/dev/fd")?;
    for (fd, name) in ["stdin", "stdout", "stderr"].iter().enumerate() {
        symlink(format!("/proc/self/fd/{fd}"), format!("/dev/{name}"))?;
    }
    Ok(())
}
