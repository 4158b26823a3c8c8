//! Keys and keyrings, as `keyrings(7)` describes them. The types are `user`, `logon` and `keyring`.
//!
//! All keys are in one table, under one sleeping lock, and a keyring holds its members' serial numbers. A key lives while
//! it can be reached from a keyring that has an [`Anchor`]. The others are swept away when the lock is next taken.

mod access;
mod operations;

use crate::tunable::Tunable;
use crate::{Errno, Result, budget, errno::ensure};
pub use access::{Caller, OwnKeyrings, permission};
use alloc::{collections::BTreeMap, vec::Vec};
use unikiln_hal::sync::{AtomicBool, Mutex, MutexGuard, Rank, Shared, Weak};
use unikiln_hal::time;

/// How many keys a user may own, and how many bytes those may hold. The second of each is for root.
pub static MOST_KEYS: [Tunable; 2] = [Tunable::count(200), Tunable::count(1_000_000)];
pub static MOST_BYTES: [Tunable; 2] = [Tunable::count(20_000), Tunable::count(25_000_000)];

static KEYS: Mutex<Keys> =
    Mutex::new(Rank::Control, Keys { all: BTreeMap::new(), users: BTreeMap::new(), last_serial: 0 });
/// Whether a key may have lost its last link or its anchor since the last sweep.
static HAS_GARBAGE: AtomicBool = AtomicBool::new(false);

pub type Serial = i32;

/// A hold on a keyring, by a thread, a process, a session or a user.
pub struct Anchor(Serial);

impl Drop for Anchor {
    fn drop(&mut self) {
        HAS_GARBAGE.store(true);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    User,
    /// As `User`, but no program can read it back.
    Logon,
    Keyring,
}

impl Type {
    const NAMES: [(Self, &str); 3] =
        [(Self::User, "user"), (Self::Logon, "logon"), (Self::Keyring, "keyring")];

    pub fn named(name: &[u8]) -> Option<Self> {
        Self::NAMES.iter().find(|known| known.1.as_bytes() == name).map(|known| known.0)
    }

    fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Valid,
    /// It stands for a request that nothing has answered.
    Negative,
    Revoked,
}

struct Key {
    kind: Type,
    description: Vec<u8>,
    payload: Vec<u8>,
    members: Vec<Serial>,
    uid: u32,
    gid: u32,
    /// A byte of [`permission`] bits each for a possessor, the user, the group and others, from the top.
    permissions: u32,
    status: Status,
    expires_at: u64,
    anchor: Weak<Anchor>,
    is_marked: bool,
}

impl Key {
    fn ensure_alive(&self) -> Result<()> {
        ensure(self.status != Status::Revoked, Errno::EKEYREVOKED)?;
        ensure(time::now() < self.expires_at, Errno::EKEYEXPIRED)
    }

    /// What it counts for in its user's quota.
    fn bytes(&self) -> usize {
        self.description.len() + 1 + self.payload.len() + self.members.len() * size_of::<Serial>()
    }
}

#[derive(Default)]
struct Account {
    keys: usize,
    bytes: usize,
    /// The user's own keyring, and the one that stands in for a session's. They are made when first asked for.
    keyrings: Option<[Shared<Anchor>; 2]>,
}

pub struct Keys {
    all: BTreeMap<Serial, Key>,
    users: BTreeMap<u32, Account>,
    last_serial: Serial,
}

pub fn lock() -> MutexGuard<'static, Keys> {
    let mut keys = KEYS.lock();
    if HAS_GARBAGE.swap(false) && keys.sweep().is_err() {
        HAS_GARBAGE.store(true);
    }
    keys
}

impl Keys {
    fn get(&self, serial: Serial) -> Result<&Key> {
        self.all.get(&serial).ok_or(Errno::ENOKEY)
    }

    fn get_mut(&mut self, serial: Serial) -> Result<&mut Key> {
        self.all.get_mut(&serial).ok_or(Errno::ENOKEY)
    }

    /// Counts more against a user's quota.
    fn charge(&mut self, uid: u32, keys: usize, bytes: usize) -> Result<()> {
        budget::ensure_room()?;
        let (account, class) = (self.users.entry(uid).or_default(), usize::from(uid == 0));
        let fits =
            account.keys + keys <= MOST_KEYS[class].get() && account.bytes + bytes <= MOST_BYTES[class].get();
        ensure(fits, Errno::EDQUOT)?;
        (account.keys, account.bytes) = (account.keys + keys, account.bytes + bytes);
        Ok(())
    }

    fn refund(&mut self, uid: u32, keys: usize, bytes: usize) {
        if let Some(account) = self.users.get_mut(&uid) {
            (account.keys, account.bytes) = (account.keys - keys, account.bytes - bytes);
        }
    }

    /// A key with no payload. It is swept away unless it gets a link or an anchor.
    fn create(
        &mut self,
        kind: Type,
        description: Vec<u8>,
        [uid, gid]: [u32; 2],
        permissions: u32,
    ) -> Result<Serial> {
        let serial = self.last_serial.checked_add(1).ok_or(Errno::EDQUOT)?;
        let key = Key {
            kind,
            description,
            payload: Vec::new(),
            members: Vec::new(),
            uid,
            gid,
            permissions,
            status: Status::Valid,
            expires_at: u64::MAX,
            anchor: Weak::new(),
            is_marked: false,
        };
        self.charge(uid, 1, key.bytes())?;
        self.all.insert(serial, key);
        self.last_serial = serial;
        Ok(serial)
    }

    fn anchor(&mut self, serial: Serial) -> Result<Shared<Anchor>> {
        let key = self.get_mut(serial)?;
        let anchor = key.anchor.upgrade().unwrap_or_else(|| Shared::new(Anchor(serial)));
        key.anchor = Shared::downgrade(&anchor);
        Ok(anchor)
    }

    /// Keeps only those of a keyring's members that `stays` chooses.
    fn retain_members(&mut self, keyring: Serial, stays: &dyn Fn(Serial) -> bool) {
        let Some(key) = self.all.get_mut(&keyring) else { return };
        let (uid, before) = (key.uid, key.bytes());
        key.members.retain(|&member| stays(member));
        let freed = before - key.bytes();
        if freed > 0 {
            self.refund(uid, 0, freed);
            HAS_GARBAGE.store(true);
        }
    }

    fn sweep(&mut self) -> Result<()> {
        let mut reached = Vec::new();
        reached.try_reserve_exact(self.all.len())?;
        for (&serial, key) in &mut self.all {
            key.is_marked = key.anchor.strong_count() > 0;
            reached.extend(key.is_marked.then_some(serial));
        }
        while let Some(keyring) = reached.pop() {
            for at in 0..self.get(keyring)?.members.len() {
                let member = self.get(keyring)?.members[at];
                if !core::mem::replace(&mut self.get_mut(member)?.is_marked, true) {
                    reached.push(member);
                }
            }
        }
        reached.extend(self.all.iter().filter(|(_, key)| !key.is_marked).map(|(&serial, _)| serial));
        reached.into_iter().for_each(|serial| self.remove(serial));
        Ok(())
    }

    /// No keyring that stays has it as a member.
    fn remove(&mut self, serial: Serial) {
        if let Some(key) = self.all.remove(&serial) {
            self.refund(key.uid, 1, key.bytes());
        }
    }
}
