//! `process_vm_readv` and `process_vm_writev`.

use crate::file::buffers::{MAX_TRANSFER_BYTES, Span};
use crate::memory::{AddressSpace, bytes_in_page};
use crate::process::find_process;
use crate::task::Task;
use crate::{Errno, Result, errno::ensure, ids::Pid};
use unikiln_hal::{Access, PAGE_BYTES};

/// `local` and `remote` are each the address and the count of an array of `struct iovec`. `access` is to the remote ones.
pub fn transfer(
    task: &mut Task,
    access: Access,
    pid: Pid,
    local: [usize; 2],
    remote: [usize; 2],
    flags: usize,
) -> Result {
    ensure(flags == 0, Errno::EINVAL)?;
    let mut local = task.read_spans(local[0], local[1])?;
    if local.iter().all(|span| span[1] == 0) {
        return Ok(0);
    }
    let mut remote = task.read_spans(remote[0], remote[1])?;
    if remote.iter().all(|span| span[1] == 0) {
        return Ok(0);
    }
    ensure(pid != Pid::ZERO, Errno::ESRCH)?;
    let process = find_process(pid)?;
    let memory = process.inspect_memory(&task.process)?.ok_or(Errno::ESRCH)?;
    let (mut local, mut remote, mut done) = (&mut local[..], &mut remote[..], 0);
    while let (Some(near), Some(far)) = (first_unfinished(&mut local), first_unfinished(&mut remote)) {
        // A piece lies in one page on each side, so it is moved whole or not at all.
        let len =
            bytes_in_page(near[0], bytes_in_page(far[0], near[1].min(far[1]).min(MAX_TRANSFER_BYTES - done)));
        match move_piece(task, &memory, access, [near[0], far[0]], len) {
            Ok(()) if len > 0 => done += len,
            Err(error) if done == 0 => return Err(error),
            _ => break,
        }
        (*near, *far) = ([near[0] + len, near[1] - len], [far[0] + len, far[1] - len]);
    }
    Ok(done)
}

/// Drops the empty spans at the start.
fn first_unfinished<'a>(spans: &'a mut &mut [Span]) -> Option<&'a mut Span> {
    while spans.first()?[1] == 0 {
        spans.split_off_first_mut();
    }
    spans.first_mut()
}

fn move_piece(
    task: &mut Task,
    memory: &AddressSpace,
    access: Access,
    [near, far]: [usize; 2],
    len: usize,
) -> Result<()> {
    let piece = &mut [0; PAGE_BYTES][..len];
    if access == Access::Write {
        task.read_bytes(near, piece)?;
        Ok(memory.write(far, piece)?)
    } else {
        memory.read(far, piece)?;
        task.write_bytes(near, piece)
    }
}
