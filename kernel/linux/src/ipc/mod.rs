//! System V shared memory and semaphores: the keys, ids and permissions that they have in common.
//!
//! Each kind has one table under a sleeping lock. The calls copy to and from the program outside it.

pub mod memory;
pub mod semaphore;

use crate::time::SECOND;
use crate::{Errno, Result, budget, errno::ensure, ids::Pid};
use alloc::vec::Vec;
use unikiln_fs::{Stat, Time, User};
use unikiln_hal::sync::AtomicUsize;
use zerocopy::{FromBytes, Immutable, IntoBytes};

const PRIVATE: i32 = 0;
const CREATE: u32 = 0o1000;
const EXCLUSIVE: u32 = 0o2000;
/// The commands that both kinds have: `IPC_RMID`, `IPC_SET` and `IPC_STAT`.
pub const REMOVE: u32 = 0;
pub const SET: u32 = 1;
pub const STAT: u32 = 2;
const MAX_OBJECTS: usize = 4096;

/// It is 0 until the first object is made.
static LAST_ID: AtomicUsize = AtomicUsize::new(0);

/// `struct ipc64_perm`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Permissions {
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

struct Table<T>(Vec<Object<T>>);

/// For a process that has ended.
pub fn release_for_process(pid: Pid) {
    if LAST_ID.load() != 0 {
        semaphore::undo(pid);
        memory::remove_unused();
    }
}

fn seconds() -> u64 {
    unikiln_hal::time::realtime() / SECOND
}

impl<T> Object<T> {
    /// `wanted` is any of `R_OK` and `W_OK`.
    fn check_access(&self, user: User, wanted: u32) -> Result<()> {
        let Permissions { owner: [uid, gid], mode, .. } = self.permissions;
        Ok(user.may(wanted, &Stat { uid, gid, ..Stat::blank(0, mode & 0o777, Time::default()) })?)
    }

    fn check_owner(&self, user: User) -> Result<()> {
        ensure([0, self.permissions.owner[0], self.permissions.creator[0]].contains(&user.uid), Errno::EPERM)
    }

    fn set_permissions(&mut self, user: User, new: Permissions) -> Result<()> {
        self.check_owner(user)?;
        (self.permissions.owner, self.changed_at) = (new.owner, seconds());
        self.permissions.mode = self.permissions.mode & !0o777 | new.mode & 0o777;
        Ok(())
    }
}

impl<T> Table<T> {
    fn get(&mut self, id: i32) -> Result<&mut Object<T>> {
        self.0.iter_mut().find(|object| object.id == id as usize).ok_or(Errno::EINVAL)
    }

    /// The id of the object with this key, which `make` fills if it is new. `flags` are those of `shmget`.
    fn find_or_add(
        &mut self,
        user: User,
        key: i32,
        size: usize,
        flags: u32,
        make: impl FnOnce() -> Result<T>,
    ) -> Result {
        if let Some(object) = self.0.iter().find(|object| key != PRIVATE && object.permissions.key == key) {
            ensure(flags & (CREATE | EXCLUSIVE) != CREATE | EXCLUSIVE, Errno::EEXIST)?;
            ensure(size <= object.size, Errno::EINVAL)?;
            return object.check_access(user, (flags >> 6 | flags >> 3 | flags) & 6).map(|()| object.id);
        }
        ensure(key == PRIVATE || flags & CREATE != 0, Errno::ENOENT)?;
        ensure(self.0.len() < MAX_OBJECTS, Errno::ENOSPC)?;
        ensure(size > 0, Errno::EINVAL)?;
        budget::ensure_room()?;
        let (owner, content, id) = ([user.uid, user.gid], make()?, LAST_ID.fetch_add(1) + 1);
        let permissions = Permissions { key, owner, creator: owner, mode: flags & 0o777, unused: [0; 3] };
        budget::push(&mut self.0, Object { id, permissions, size, changed_at: seconds(), content })
            .map(|()| id)
    }
}
