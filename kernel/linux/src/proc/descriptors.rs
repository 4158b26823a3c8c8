//! `/proc/PID/fdinfo`.

use super::{Node, append, links::described_file};
use crate::inotify::Inotify;
use crate::process::{PidFd, find_process};
use crate::{Result, ids::Fd};
use alloc::{format, vec::Vec};
use core::fmt::Write;
use linux_raw_sys::general::O_CLOEXEC;

pub(super) fn details(node: Node) -> Result<Vec<u8>> {
    let file = described_file(node)?;
    let closes = node.process()?.descriptors.closes_on_exec(Fd(node.number.cast_signed()))?;
    let (position, flags) = (*file.position.lock(), file.flags() | if closes { O_CLOEXEC } else { 0 });
    let (mount, inode) = file.node().map_or((0, file.number()), |node| (node.mount().id(), node.number()));
    let mut text = format!("pos:\t{position}\nflags:\t0{flags:o}\nmnt_id:\t{mount}\nino:\t{inode}\n");
    if let Some(PidFd(process)) = file.as_a() {
        let pid = find_process(process.pid).map_or(-1, |_| process.pid.0.cast_signed());
        let _ = writeln!(text, "Pid:\t{pid}\nNSpid:\t{pid}");
    }
    let mut text = text.into_bytes();
    for (number, key, mask) in file.as_a::<Inotify>().map_or(Ok(Vec::new()), Inotify::watches)? {
        let (inode, [major, minor]) = (key.number, unikiln_fs::split_device(key.device));
        let device = major << 20 | minor;
        let line =
            format!("inotify wd:{number:x} ino:{inode:x} sdev:{device:x} mask:{mask:x} ignored_mask:0\n");
        append(&mut text, &[line.as_bytes()])?;
    }
    Ok(text)
}
