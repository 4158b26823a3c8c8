//! The volumes that the command line names, which the runner gives by their devices.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

use anyhow::{Context, Result};
use rustix::{
    mount::{MountFlags, mount, mount_remount},
    process::{WaitOptions, wait},
};
use unikiln_abi::command_line::{CommandLine, VolumeSetting};

use crate::system;

pub struct Volumes<'a>(Vec<VolumeSetting<'a>>);

impl<'a> Volumes<'a> {
    pub fn named_in(command_line: &'a str) -> Result<Self> {
        let settings = CommandLine::new(command_line.as_bytes()).volumes().map(VolumeSetting::parse);
        settings.collect::<Option<_>>().map(Self).context("a volume is not written as DEVICE:/PATH")
    }

    /// The unikernel keeps no access times and does not zero inode tables in the background, so neither does Linux.
    pub fn mount(&self) -> Result<()> {
        self.0.iter().try_for_each(|volume| {
            let [device, path] = [volume.source, volume.path].map(OsStr::from_bytes);
            let flags = if volume.is_read_only { MountFlags::RDONLY } else { MountFlags::empty() };
            system::wait_for(|| fs::metadata(device).ok());
            fs::create_dir_all(path)
                .and_then(|()| {
                    Ok(mount(device, path, "ext4", flags | MountFlags::NOATIME, c"noinit_itable")?)
                })
                .with_context(|| format!("cannot mount a volume at {}", path.display()))
        })
    }

    /// Leaves each clean, once the processes that were killed have gone.
    pub fn stop(&self) -> Result<()> {
        while !self.0.is_empty() && wait(WaitOptions::empty()).is_ok() {}
        self.0.iter().filter(|volume| !volume.is_read_only).try_for_each(|volume| {
            let path = OsStr::from_bytes(volume.path);
            // Unlike a remount, this reports a write that failed.
            let synced = fs::File::open(path).and_then(|folder| Ok(rustix::fs::syncfs(folder)?));
            synced
                .and(mount_remount(path, MountFlags::RDONLY, "").map_err(Into::into))
                .with_context(|| format!("cannot finish writing the volume at {}", path.display()))
        })
    }
}
