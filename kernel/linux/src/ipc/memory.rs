//! System V shared memory. A segment is a nameless file, and it is attached wherever a region maps that file's start.

use super::{PRIVATE, REMOVE, SET, STAT, find_key, index_of, seconds};
use crate::memory::{
    page_start,
    regions::{FileView, Region},
};
use crate::syscall::mmap::{may_commit, place, shared_memory};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;
use unikiln_hal::{PAGE_BYTES, Protection};

const READ_ONLY: u32 = 0o10000;
const ROUND: u32 = 0o20000;
const REMAP: u32 = 0o40000;
const EXECUTE: u32 = 0o100000;
const HUGE_PAGES: u32 = 0o4000;
/// In the mode of a segment that goes with its last attachment.
const DESTROYED: u32 = 0o1000;
const LOCK: u32 = 11;
const UNLOCK: u32 = 12;

pub(super) struct Segment {
    /// Held in the filesystem.
    file: FileView,
    attached_at: u64,
    detached_at: u64,
    /// Its maker, and its last user.
    pids: [u32; 2],
}

fn attachments(k: &Kernel, file: FileView) -> usize {
    let regions = k.spaces.iter().flat_map(|(_, space)| space.regions.iter());
    regions
        .filter(|region| region.file.is_some_and(|other| other.inode == file.inode && other.offset == 0))
        .count()
}

pub fn remove_unused_segments(k: &mut Kernel) {
    for index in (0..k.ipc.segments.len()).rev() {
        let segment = &k.ipc.segments[index];
        if segment.permissions.mode & DESTROYED != 0 && attachments(k, segment.content.file) == 0 {
            k.fs.release(k.ipc.segments.remove(index).content.file.inode);
        }
    }
}

pub fn shmget(k: &mut Kernel, key: i32, bytes: usize, flags: u32) -> Result {
    let (user, pid) = (k.process().credentials.effective(), k.process().pid);
    if let Some(id) = find_key(&k.ipc.segments, user, key, bytes, flags)? {
        return Ok(id);
    }
    ensure(bytes > 0, Errno::EINVAL)?;
    ensure(may_commit(bytes) && flags & HUGE_PAGES == 0, Errno::ENOMEM)?;
    let file = shared_memory(k, bytes.next_multiple_of(PAGE_BYTES))?;
    let object =
        k.new_ipc_object(key, bytes, flags, Segment { file, attached_at: 0, detached_at: 0, pids: [pid, 0] });
    k.ipc.segments.push(object);
    Ok(k.ipc.last_id)
}

pub fn shmat(k: &mut Kernel, id: i32, address: usize, flags: u32) -> Result {
    let (index, user, may_write) =
        (index_of(&k.ipc.segments, id)?, k.process().credentials.effective(), flags & READ_ONLY == 0);
    let segment = &k.ipc.segments[index];
    segment.check_access(user, R_OK | (u32::from(may_write) * W_OK))?;
    let (bytes, file) =
        (segment.size.next_multiple_of(PAGE_BYTES), FileView { may_write, ..segment.content.file });
    let fixing = if address == 0 {
        0
    } else if flags & REMAP == 0 {
        MAP_FIXED_NOREPLACE
    } else {
        MAP_FIXED
    };
    let start = place(k, if flags & ROUND == 0 { address } else { page_start(address) }, bytes, fixing)
        .map_err(|_| Errno::EINVAL)?;
    let protection = Protection::from_bits(
        PROT_READ | (u32::from(may_write) * PROT_WRITE) | (u32::from(flags & EXECUTE != 0) * PROT_EXEC),
    );
    k.spaces[k.current_space]
        .map(&mut k.fs, Region { file: Some(file), ..Region::anonymous(start..start + bytes, protection) })?;
    let (pid, segment) = (k.process().pid, &mut k.ipc.segments[index].content);
    (segment.attached_at, segment.pids[1]) = (seconds(), pid);
    Ok(start)
}

pub fn shmdt(k: &mut Kernel, address: usize) -> Result {
    let region = k.memory().regions.find(address).filter(|region| region.start == address);
    let (pid, file) = (
        k.process().pid,
        region.and_then(|region| region.file).filter(|file| file.offset == 0).ok_or(Errno::EINVAL)?,
    );
    let segment = k
        .ipc
        .segments
        .iter_mut()
        .find(|segment| segment.content.file.inode == file.inode)
        .ok_or(Errno::EINVAL)?;
    (segment.content.detached_at, segment.content.pids[1]) = (seconds(), pid);
    let end = (address + segment.size.next_multiple_of(PAGE_BYTES)).min(unikiln_hal::USER_END);
    k.spaces[k.current_space].unmap(&mut k.fs, address..end);
    remove_unused_segments(k);
    Ok(0)
}

pub fn shmctl(k: &mut Kernel, id: i32, command: u32, address: usize) -> Result {
    let (index, user) = (index_of(&k.ipc.segments, id)?, k.process().credentials.effective());
    let segment = &mut k.ipc.segments[index];
    match command {
        REMOVE => {
            segment.check_owner(user)?;
            (segment.permissions.key, segment.permissions.mode) =
                (PRIVATE, segment.permissions.mode | DESTROYED);
            remove_unused_segments(k);
            Ok(0)
        }
        SET => k.read(address).and_then(|new| k.ipc.segments[index].set_permissions(user, new)),
        STAT => {
            segment.check_access(user, R_OK)?;
            let (permissions, size, changed_at) =
                (segment.permissions, segment.size as u64, segment.changed_at);
            let Segment { file, attached_at, detached_at, pids: [maker, last] } = segment.content;
            let rest = [
                size,
                attached_at,
                detached_at,
                changed_at,
                u64::from(last) << 32 | u64::from(maker),
                attachments(k, file) as u64,
                0,
                0,
            ];
            k.write(address, permissions)?;
            k.write(address + size_of_val(&permissions), rest).map(|()| 0)
        }
        // With no swap, every page is locked.
        LOCK | UNLOCK => segment.check_owner(user).map(|()| 0),
        _ => Err(Errno::EINVAL),
    }
}
