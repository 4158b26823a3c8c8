//! The `native` and `container` targets, where init runs on the runner's own kernel.
//!
//! The runner starts it in the image's unpacked files, as process 1 of new user, mount, UTS and process namespaces.

use std::{
    fs::{self, File},
    os::unix::fs::chroot,
};

use anyhow::{Context, Result, ensure};
use rustix::{
    mount::{MountFlags, mount_bind},
    process::getpid,
    thread::{CapabilitySet, CapabilitySets, set_capabilities},
};

use crate::{command_line::Ip, name_service, root, system::mount};

/// As `FD` in the runner.
pub const CONSOLE_FD: i32 = 4;
const MANIFEST_FD: i32 = 7;

/// Shuts this process into its working folder, gives up every capability, and returns the manifest.
pub fn enter(ip: Option<Ip>) -> Result<Vec<u8>> {
    // When the program ends, init kills every process that it can see.
    ensure!(getpid().is_init(), "init must be process 1 of its namespace");
    let manifest = fs::read(format!("/proc/self/fd/{MANIFEST_FD}"))?;
    (CONSOLE_FD + 1..=MANIFEST_FD).for_each(|fd| drop(inherited(fd)));

    mount("proc", "proc", "proc", MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC, c"")?;
    mount("tmpfs", "dev", "tmpfs", MountFlags::empty(), c"")?;
    for device in ["dev/null", "dev/zero", "dev/full", "dev/random", "dev/urandom"] {
        File::create(device)?;
        mount_bind(format!("/{device}"), device).with_context(|| format!("cannot give it /{device}"))?;
    }
    chroot(".")?;
    root::furnish_dev()?;
    name_service::configure(ip)?;
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    Ok(manifest)
}

/// Call it once for each descriptor.
#[expect(unsafe_code)]
pub fn inherited(fd: i32) -> File {
    // SAFETY: the runner opened this descriptor for init, and nothing else here owns it.
    unsafe { std::os::fd::FromRawFd::from_raw_fd(fd) }
}
