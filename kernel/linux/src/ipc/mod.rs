//! System V shared memory and semaphores: the keys, ids and permissions that they have in common.

pub mod memory;
pub mod semaphore;

use crate::time::{SECOND, realtime};
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::vec::Vec;
use unikiln_fs::{Inode, Stat, Time, User};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const PRIVATE: i32 = 0;
const CREATE: u32 = 0o1000;
const EXCLUSIVE: u32 = 0o2000;
const REMOVE: u32 = 0;
const SET: u32 = 1;
const STAT: u32 = 2;
const MAX_OBJECTS: usize = 4096;

/// `struct ipc64_perm`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Permissions {
    key: i32,
    owner: [u32; 2],
    creator: [u32; 2],
    mode: u32,
    unused: [u64; 3],
}

struct Object<T> {
    id: usize,
    permissions: Permissions,
    /// In bytes, or in semaphores.
    size: usize,
    changed_at: u64,
    content: T,
}

#[derive(Default)]
pub struct Ipc {
    last_id: usize,
    segments: Vec<Object<memory::Segment>>,
    sets: Vec<Object<semaphore::Set>>,
}

fn seconds() -> u64 {
    realtime() / SECOND
}

impl<T> Object<T> {
    /// `wanted` is any of `R_OK` and `W_OK`.
    fn check_access(&self, user: User, wanted: u32) -> Result<()> {
        let Permissions { owner: [uid, gid], mode, .. } = self.permissions;
        Ok(user.may(wanted, &Stat { uid, gid, ..Stat::blank(Inode(0), mode & 0o777, Time::default()) })?)
    }

    fn check_owner(&self, user: User) -> Result<()> {
        ensure([0, self.permissions.owner[0], self.permissions.creator[0]].contains(&user.uid), Errno::EPERM)
    }

    fn set_permissions(&mut self, user: User, new: Permissions) -> Result {
        self.check_owner(user)?;
        (self.permissions.owner, self.changed_at) = (new.owner, seconds());
        self.permissions.mode = self.permissions.mode & !0o777 | new.mode & 0o777;
        Ok(0)
    }
}

fn index_of<T>(objects: &[Object<T>], id: i32) -> Result {
    objects.iter().position(|object| object.id == id as usize).ok_or(Errno::EINVAL)
}

/// The id of the object with this key, or `None` if one is to be made.
fn find_key<T>(
    objects: &[Object<T>],
    user: User,
    key: i32,
    size: usize,
    flags: u32,
) -> Result<Option<usize>> {
    let Some(object) = objects.iter().find(|object| key != PRIVATE && object.permissions.key == key) else {
        ensure(key == PRIVATE || flags & CREATE != 0, Errno::ENOENT)?;
        return ensure(objects.len() < MAX_OBJECTS, Errno::ENOSPC).map(|()| None);
    };
    ensure(flags & (CREATE | EXCLUSIVE) != CREATE | EXCLUSIVE, Errno::EEXIST)?;
    ensure(size <= object.size, Errno::EINVAL)?;
    object.check_access(user, (flags >> 6 | flags >> 3 | flags) & 6).map(|()| Some(object.id))
}

impl Kernel {
    fn new_ipc_object<T>(&mut self, key: i32, size: usize, flags: u32, content: T) -> Object<T> {
        let User { uid, gid, .. } = self.process().credentials.effective();
        let permissions =
            Permissions { key, owner: [uid, gid], creator: [uid, gid], mode: flags & 0o777, unused: [0; 3] };
        self.ipc.last_id += 1;
        Object { id: self.ipc.last_id, permissions, size, changed_at: seconds(), content }
    }
}
