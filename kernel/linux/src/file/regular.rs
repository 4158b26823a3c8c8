//! Reading and writing the files of a filesystem.

use super::{Kind, Message, Object, OpenFile, buffers::Buffers};
use crate::{Errno, Outcome, Result, VOLUMES};
#[cfg(feature = "volumes")]
use linux_raw_sys::general::O_DIRECT;
use linux_raw_sys::general::{__O_SYNC, IN_ACCESS, IN_MODIFY, O_APPEND, O_DSYNC};
use unikiln_fs::Durability;

/// A file or a folder, or with `O_PATH` anything that has a name. All its state is in the open file and the inode.
pub struct Regular;

impl Object for Regular {
    fn kind(&self) -> Kind {
        Kind::Regular
    }

    fn read(&self, file: &OpenFile, to: &mut Buffers, message: &mut Message) -> Outcome {
        let node = file.node().ok_or(Errno::EBADF)?;
        let read = at_position(file, message, &mut |start| {
            let read = match () {
                #[cfg(feature = "volumes")]
                () if file.has_flag(O_DIRECT) => super::direct::read(node, start, to, message),
                () => node.read_to(start, to.len(), to),
            };
            read.map(|read| start..start + read as u64)
        })?;
        if read > 0 {
            node.announce(IN_ACCESS);
        }
        Ok(read)
    }

    fn write(&self, file: &OpenFile, from: &mut Buffers, message: &Message) -> Outcome {
        let node = file.node().ok_or(Errno::EBADF)?;
        if from.len() == 0 {
            return Ok(0);
        }
        let written = at_position(file, message, &mut |start| {
            let start = (!file.has_flag(O_APPEND)).then_some(start);
            let written = match () {
                #[cfg(feature = "volumes")]
                () if file.has_flag(O_DIRECT) => super::direct::write(node, start, from, message),
                () => node.write_from(start, from.len(), message.size_limit, from),
            }?;
            // `O_SYNC` is `O_DSYNC` and one more bit.
            if VOLUMES && file.has_flag(O_DSYNC) {
                node.sync_range(
                    written.clone(),
                    if file.has_flag(__O_SYNC) { Durability::All } else { Durability::Data },
                )?;
            }
            Ok(written)
        })?;
        node.announce(IN_MODIFY);
        Ok(written)
    }

    fn unread_bytes(&self, file: &OpenFile) -> Result {
        let position = *file.position.lock();
        Ok(file.node().map_or(0, |node| node.size().wrapping_sub(position) as usize))
    }
}

/// Is given where to start, and returns the bytes of the file that it moved.
type Transfer<'a> = dyn FnMut(u64) -> unikiln_fs::Result<core::ops::Range<u64>> + 'a;

/// Runs `transfer` at the call's own position, or else at the file's, which it then moves on.
#[inline]
fn at_position(file: &OpenFile, message: &Message, transfer: &mut Transfer) -> Result {
    let mut own = message.position.is_none().then(|| file.position.lock());
    let given = message.position.unwrap_or(0) + message.done as u64;
    let moved = transfer(own.as_deref().map_or(given, |&position| position))?;
    if let Some(position) = own.as_deref_mut().filter(|_| !moved.is_empty()) {
        *position = moved.end;
    }
    Ok((moved.end - moved.start) as usize)
}
