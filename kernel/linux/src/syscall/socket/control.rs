//! The framing of control messages (cmsg(3)), and those of internet sockets.

use crate::file::buffers::Span;
use crate::network::Ancillary;
use crate::task::Task;
use crate::{Errno, Result, errno::ensure};
use alloc::vec::Vec;
use zerocopy::{FromBytes, IntoBytes};

pub const HEADER_BYTES: usize = 16;
pub const MAX_BYTES: usize = 20480;

/// Takes each message's level, kind and data.
type Visit<'a> = &'a mut dyn FnMut(&mut Task, u32, u32, &[u8]) -> Result<()>;

pub fn read(task: &mut Task, [address, len]: Span, visit: Visit) -> Result<()> {
    ensure(len <= MAX_BYTES, Errno::ENOBUFS)?;
    let control: Vec<u8> = task.read_array(address, len)?;
    let mut rest = &control[..];
    while let Ok(([len, high, level, kind], _)) = <[u32; 4]>::read_from_prefix(rest) {
        let data = rest.get(HEADER_BYTES..len as usize).filter(|_| high == 0).ok_or(Errno::EINVAL)?;
        visit(task, level, kind, data)?;
        rest = rest.get((len as usize).next_multiple_of(8)..).unwrap_or_default();
    }
    Ok(())
}

/// Returns whether all of it fitted.
pub fn append(control: &mut Vec<u8>, room: usize, level: u32, kind: u32, data: &[u8]) -> bool {
    let Some(fits) = room.checked_sub(control.len() + HEADER_BYTES).map(|left| left.min(data.len())) else {
        return false;
    };
    control.extend([[(HEADER_BYTES + fits) as u32, 0, level, kind].as_bytes(), &data[..fits]].concat());
    control.resize(control.len().next_multiple_of(8).min(room), 0);
    fits == data.len()
}

#[cold]
pub fn read_for_datagram(task: &mut Task, control: Span) -> Result<Ancillary> {
    let mut ancillary = Ancillary::default();
    read(task, control, &mut |_, level, kind, data| Ok(ancillary.to_send.add(level, kind, data)?))?;
    Ok(ancillary)
}

/// Those that came with a datagram, and whether any was cut short.
pub fn of_datagram(ancillary: &Ancillary, room: usize) -> (Vec<u8>, bool) {
    let (mut control, mut was_cut) = (Vec::new(), false);
    for (level, kind, data) in &ancillary.received {
        was_cut |= !append(&mut control, room, *level, *kind, data);
    }
    (control, was_cut)
}
