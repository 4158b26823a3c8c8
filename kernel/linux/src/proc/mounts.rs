//! The lists of mounts, in the formats of `fstab(5)` and `proc_pid_mountinfo(5)`. They show what a process's root reaches.

use super::{Node, append};
use crate::Result;
use crate::sched::WaitQueue;
use alloc::{format, string::String, vec::Vec};
use linux_raw_sys::general::{MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_RDONLY, POLLERR, POLLPRI};
use unikiln_fs::{Mount, split_device};
use unikiln_hal::sync::AtomicU32;

pub(super) static WATCHERS: WaitQueue = WaitQueue::new();
static CHANGES: AtomicU32 = AtomicU32::new(0);

pub(super) fn changes() -> u32 {
    CHANGES.load()
}

/// Tells those who poll a list that the mounts have changed.
pub fn note_change() {
    CHANGES.fetch_add(1);
    WATCHERS.notify(POLLPRI | POLLERR);
}

/// Has `line` describe each mount, given its escaped path.
fn each_mount(node: Node, line: fn(&mut Vec<u8>, &Mount, &[u8]) -> Result<()>) -> Result<Vec<u8>> {
    let (folders, mut text) = (node.process()?.folders(), Vec::new());
    for mount in folders.root.mount().subtree()? {
        if let Ok(path) = mount.root().path(&folders.root)
            && path.is_reachable
        {
            line(&mut text, &mount, &escaped(&path.text))?;
        }
    }
    Ok(text)
}

/// What would end a field or a line is written in octal.
fn escaped(path: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    for &byte in path {
        match byte {
            b' ' | b'\t' | b'\n' | b'\\' => {
                text.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)])
            }
            _ => text.push(byte),
        }
    }
    text
}

fn access(mount: &Mount) -> &'static str {
    if mount.flags() & MS_RDONLY == 0 { "rw" } else { "ro" }
}

fn options(mount: &Mount) -> String {
    let flags = [(MS_NOSUID, ",nosuid"), (MS_NODEV, ",nodev"), (MS_NOEXEC, ",noexec")];
    let names = flags.iter().filter(|(flag, _)| mount.flags() & flag != 0).map(|(_, name)| *name);
    [access(mount)].into_iter().chain(names).chain([",noatime"]).collect()
}

pub(super) fn table(node: Node) -> Result<Vec<u8>> {
    each_mount(node, |text, mount, path| {
        let kind = mount.nature().name;
        append(text, &[kind.as_bytes(), b" ", path, format!(" {kind} {} 0 0\n", options(mount)).as_bytes()])
    })
}

pub(super) fn details(node: Node) -> Result<Vec<u8>> {
    each_mount(node, |text, mount, path| {
        let (kind, [major, minor]) = (mount.nature().name, split_device(mount.root().key().device));
        let parent = mount.point().map_or(mount.id(), |point| point.mount().id());
        let before = format!("{} {parent} {major}:{minor} ", mount.id());
        let after = format!(" {} - {kind} {kind} {}\n", options(mount), access(mount));
        append(text, &[before.as_bytes(), &escaped(&mount.root_path()?), b" ", path, after.as_bytes()])
    })
}
