//! System V shared memory, semaphores and message queues: the keys, ids and permissions that they have in common.
//! POSIX message queues, which are files, are in `posix`.
//!
//! Each kind has one table under a sleeping lock. The calls copy to and from the program outside it.

pub mod memory;
pub mod message;
pub mod posix;
pub mod semaphore;

use crate::process::credentials::Credentials;
use crate::time::SECOND;
use crate::tunable::Tunable;
use crate::{Errno, Result, budget, errno::ensure, ids::Pid};
use alloc::collections::BTreeMap;
use linux_raw_sys::general::{CAP_IPC_OWNER, CAP_SYS_ADMIN, R_OK};
use unikiln_hal::sync::AtomicBool;
use zerocopy::{FromBytes, Immutable, IntoBytes};

const PRIVATE: i32 = 0;
const CREATE: u32 = 0o1000;
const EXCLUSIVE: u32 = 0o2000;
pub const NO_WAIT: u32 = 0o4000;
/// The commands that all kinds have: `IPC_RMID`, `IPC_SET`, `IPC_STAT` and `IPC_INFO`.
pub const REMOVE: u32 = 0;
pub const SET: u32 = 1;
pub const STAT: u32 = 2;
pub const LIMITS: u32 = 3;
/// An id is an index below this, plus a multiple of it that keeps an old id from finding a new object.
const INDICES: usize = 1 << 15;

static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// `struct ipc64_perm`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Permissions {
    pub key: i32,
    /// A user and a group.
    pub owner: [u32; 2],
    pub creator: [u32; 2],
    pub mode: u32,
    sequence: u64,
    unused: [u64; 2],
}

/// What `IPC_STAT` gives. `N` words follow the permissions, and differ by the kind.
pub struct Status<const N: usize> {
    pub id: usize,
    pub permissions: Permissions,
    pub words: [u64; N],
}

/// How a command names an object.
#[derive(Clone, Copy)]
pub enum Lookup {
    Id(i32),
    /// For listing them, as `SHM_STAT` does.
    Index(i32),
    /// The same with no check of permissions, as `SHM_STAT_ANY` does.
    AnyIndex(i32),
}

/// What `/proc/sys/kernel` has for each kind.
pub struct Settings {
    pub most_objects: Tunable,
    /// The id that the next object should get, or -1.
    pub next_id: Tunable,
}

impl Settings {
    const fn new(most_objects: i128) -> Self {
        let next_id = Tunable::new(-1, -1..=i32::MAX as i128);
        Self { most_objects: Tunable::new(most_objects, 0..=INDICES as i128), next_id }
    }
}

struct Object<T> {
    id: usize,
    permissions: Permissions,
    /// In bytes, or in semaphores.
    size: usize,
    changed_at: u64,
    content: T,
}

struct Table<T> {
    /// By index.
    objects: BTreeMap<usize, Object<T>>,
    /// The index of each object that has a key.
    indices: BTreeMap<i32, usize>,
    /// Every index below this is in use.
    used_below: usize,
    /// The sum of the objects' sizes.
    total_size: usize,
    sequence: u16,
    settings: &'static Settings,
}

/// For a process that has ended.
pub fn release_for_process(pid: Pid) {
    if IS_IN_USE.load() {
        semaphore::undo(pid);
        memory::remove_unused();
    }
}

fn seconds() -> u64 {
    unikiln_hal::time::realtime() / SECOND
}

impl<T> Object<T> {
    /// `wanted` is any of `R_OK`, `W_OK` and `X_OK`.
    fn check_access(&self, user: &Credentials, wanted: u32) -> Result<()> {
        let Permissions { owner, creator, mode, .. } = self.permissions;
        let is_in = |gid| user.ids[1][1] == gid || user.groups.contains(&gid);
        let granted = match user.ids[0][1] {
            uid if uid == owner[0] || uid == creator[0] => mode >> 6,
            _ if is_in(owner[1]) || is_in(creator[1]) => mode >> 3,
            _ => mode,
        };
        ensure(wanted & !granted == 0 || user.can(CAP_IPC_OWNER), Errno::EACCES)
    }

    fn check_owner(&self, user: &Credentials) -> Result<()> {
        let is_owner = [self.permissions.owner[0], self.permissions.creator[0]].contains(&user.ids[0][1]);
        ensure(is_owner || user.can(CAP_SYS_ADMIN), Errno::EPERM)
    }

    fn set_permissions(&mut self, user: &Credentials, new: Permissions) -> Result<()> {
        self.check_owner(user)?;
        ensure(!new.owner.contains(&u32::MAX), Errno::EINVAL)?;
        (self.permissions.owner, self.changed_at) = (new.owner, seconds());
        self.permissions.mode = self.permissions.mode & !0o777 | new.mode & 0o777;
        Ok(())
    }

    fn status<const N: usize>(&self, words: [u64; N]) -> Status<N> {
        Status { id: self.id, permissions: self.permissions, words }
    }
}

impl<T> Table<T> {
    const fn new(settings: &'static Settings) -> Self {
        Self {
            objects: BTreeMap::new(),
            indices: BTreeMap::new(),
            used_below: 0,
            total_size: 0,
            sequence: 0,
            settings,
        }
    }

    fn at_index(&mut self, index: i32) -> Result<&mut Object<T>> {
        self.objects.get_mut(&(index as usize % INDICES)).filter(|_| index >= 0).ok_or(Errno::EINVAL)
    }

    fn get(&mut self, id: i32) -> Result<&mut Object<T>> {
        self.at_index(id).ok().filter(|object| object.id == id as usize).ok_or(Errno::EINVAL)
    }

    /// The object, if `user` has the `wanted` access to it.
    fn open(&mut self, user: &Credentials, id: i32, wanted: u32) -> Result<&mut Object<T>> {
        let object = self.get(id)?;
        object.check_access(user, wanted).map(|()| object)
    }

    fn inspect(&mut self, user: &Credentials, lookup: Lookup) -> Result<&Object<T>> {
        let (object, wanted) = match lookup {
            Lookup::Id(id) => (self.get(id)?, R_OK),
            Lookup::Index(index) => (self.at_index(index)?, R_OK),
            Lookup::AnyIndex(index) => (self.at_index(index)?, 0),
        };
        object.check_access(user, wanted).map(|()| &*object)
    }

    fn highest_index(&self) -> usize {
        self.objects.last_key_value().map_or(0, |(&index, _)| index)
    }

    fn remove(&mut self, user: &Credentials, id: i32) -> Result<()> {
        self.get(id)?.check_owner(user)?;
        self.discard(id as usize % INDICES);
        Ok(())
    }

    fn discard(&mut self, index: usize) {
        if let Some(object) = self.objects.remove(&index) {
            self.indices.remove(&object.permissions.key);
            (self.used_below, self.total_size) = (self.used_below.min(index), self.total_size - object.size);
        }
    }

    /// The id of the object with this key. If it is new, `make` fills it, given the table. `flags` are those of `shmget`.
    fn find_or_add(
        &mut self,
        user: &Credentials,
        (key, size, flags): (i32, usize, u32),
        make: impl FnOnce(&Self) -> Result<T>,
    ) -> Result {
        if let Some(object) = self.indices.get(&key).and_then(|index| self.objects.get(index)) {
            ensure(flags & (CREATE | EXCLUSIVE) != CREATE | EXCLUSIVE, Errno::EEXIST)?;
            ensure(size <= object.size, Errno::EINVAL)?;
            return object.check_access(user, (flags >> 6 | flags >> 3 | flags) & 7).map(|()| object.id);
        }
        ensure(key == PRIVATE || flags & CREATE != 0, Errno::ENOENT)?;
        budget::ensure_room()?;
        let content = make(self)?;
        ensure(self.objects.len() < self.settings.most_objects.get(), Errno::ENOSPC)?;
        let (id, owner) = (self.new_id()?, user.ids.map(|ids| ids[1]));
        let (mode, sequence) = (flags & 0o777, (id / INDICES) as u64);
        let permissions = Permissions { key, owner, creator: owner, mode, sequence, unused: [0; 2] };
        if key != PRIVATE {
            self.indices.insert(key, id % INDICES);
        }
        self.total_size += size;
        self.objects.insert(id % INDICES, Object { id, permissions, size, changed_at: seconds(), content });
        IS_IN_USE.store(true);
        Ok(id)
    }

    fn new_id(&mut self) -> Result {
        self.sequence = self.sequence.wrapping_add(1);
        let asked = usize::try_from(self.settings.next_id.value()).ok();
        self.settings.next_id.set(-1)?;
        let from = asked.map_or(self.used_below, |id| id % INDICES);
        let index = (from..INDICES).find(|index| !self.objects.contains_key(index)).ok_or(Errno::ENOSPC)?;
        if asked.is_none() {
            self.used_below = index + 1;
        }
        Ok(asked.map_or(usize::from(self.sequence), |id| id / INDICES) * INDICES + index)
    }
}

/// Two ids in the one word that a status has them in.
fn pair(first: Pid, second: Pid) -> u64 {
    u64::from(second.0) << 32 | u64::from(first.0)
}
