//! `/proc/PID/fdinfo`.

use super::{Node, links::described_file};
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
    Ok(text.into())
}
