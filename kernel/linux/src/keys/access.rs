//! Which keys a caller can find, and what it may do with them.

use super::{Anchor, Key, Keys, Serial, Status, Type};
use crate::{Errno, Result, budget, errno::ensure};
use alloc::{format, vec::Vec};
use unikiln_fs::User;
use unikiln_hal::sync::Shared;

pub mod permission {
    pub const VIEW: u32 = 1;
    pub const READ: u32 = 2;
    pub const WRITE: u32 = 4;
    pub const SEARCH: u32 = 8;
    pub const LINK: u32 = 0x10;
    pub const SET_ATTRIBUTES: u32 = 0x20;
    /// Each of those, for all four classes.
    pub const ALL: u32 = 0x3f3f_3f3f;
    /// A possessor may do anything, and the user may view it.
    pub const USUAL: u32 = 0x3f01_0000;
}

/// `KEY_SPEC_*`: the numbers by which a caller names its own keyrings.
pub(super) const THREAD: Serial = -1;
pub(super) const PROCESS: Serial = -2;
pub(super) const SESSION: Serial = -3;
const USER: Serial = -4;
const USER_SESSION: Serial = -5;
/// How deep a search goes into keyrings within keyrings.
const MAX_DEPTH: usize = 6;

/// The keyrings that a process holds. A child inherits only the session's, and so does a new program.
#[derive(Clone, Default)]
pub struct OwnKeyrings {
    pub process: Option<Shared<Anchor>>,
    pub session: Option<Shared<Anchor>>,
    /// `KEY_REQKEY_DEFL_*`: where a requested key goes. It is 0, or the negative of a `KEY_SPEC_*`.
    pub for_requests: u8,
}

/// Who makes a call. The call may give it keyrings, which must then be stored.
pub struct Caller<'a> {
    pub user: User<'a>,
    pub real_uid: u32,
    /// `CAP_SYS_ADMIN`.
    pub is_administrator: bool,
    pub thread: Option<Shared<Anchor>>,
    pub own: OwnKeyrings,
}

impl Caller<'_> {
    pub(super) fn ids(&self) -> [u32; 2] {
        [self.user.uid, self.user.gid]
    }

    pub(super) fn is_in_group(&self, gid: u32) -> bool {
        self.user.gid == gid || self.user.groups.contains(&gid)
    }

    pub(super) fn may(&self, wanted: u32, key: &Key, is_possessed: bool) -> bool {
        let shift = if key.uid == self.user.uid { 16 } else { u32::from(self.is_in_group(key.gid)) * 8 };
        wanted & !(key.permissions >> shift | if is_possessed { key.permissions >> 24 } else { 0 }) == 0
    }
}

/// A key that a caller has named or found.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub serial: Serial,
    pub is_possessed: bool,
}

/// Whether naming a keyring that the caller lacks makes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfAbsent {
    Create,
    Fail,
}

impl Keys {
    pub(super) fn new_keyring(
        &mut self,
        name: &[u8],
        ids: [u32; 2],
        permissions: u32,
    ) -> Result<Shared<Anchor>> {
        self.create(Type::Keyring, name.into(), ids, permissions).and_then(|serial| self.anchor(serial))
    }

    fn keyrings_of_user(&mut self, uid: u32) -> Result<[Shared<Anchor>; 2]> {
        if let Some(keyrings) = self.users.get(&uid).and_then(|account| account.keyrings.clone()) {
            return Ok(keyrings);
        }
        let mut make = |prefix: &str| {
            self.new_keyring(format!("{prefix}.{uid}").as_bytes(), [uid, u32::MAX], 0x1f3f_0000)
        };
        let keyrings = [make("_uid")?, make("_uid_ses")?];
        self.add_member(keyrings[1].0, keyrings[0].0)?;
        Ok(self.users.entry(uid).or_default().keyrings.insert(keyrings).clone())
    }

    /// The key that `id` names, whatever its state and its permissions.
    pub(super) fn resolve(&mut self, caller: &mut Caller, id: Serial, if_absent: IfAbsent) -> Result<Found> {
        let (ids, possessed) =
            (caller.ids(), |anchor: &Anchor| Found { serial: anchor.0, is_possessed: true });
        let (held, name, permissions) = match id {
            1.. => {
                self.get(id)?;
                let own = self.possessed(caller)?;
                return Ok(Found { serial: id, is_possessed: own.contains(&id) });
            }
            THREAD => (&mut caller.thread, "_tid", permission::USUAL),
            PROCESS => (&mut caller.own.process, "_pid", permission::USUAL),
            SESSION if caller.own.session.is_some() || if_absent == IfAbsent::Create => {
                (&mut caller.own.session, "_ses", permission::USUAL | permission::READ << 16)
            }
            SESSION | USER | USER_SESSION => {
                return Ok(possessed(&self.keyrings_of_user(caller.real_uid)?[usize::from(id != USER)]));
            }
            _ => return Err(Errno::EINVAL),
        };
        if held.is_none() && if_absent == IfAbsent::Create {
            *held = Some(self.new_keyring(name.as_bytes(), ids, permissions)?);
        }
        held.as_deref().map(possessed).ok_or(Errno::ENOKEY)
    }

    /// The key that `id` names, if it is alive and allows what is `wanted`.
    pub(super) fn open(
        &mut self,
        caller: &mut Caller,
        id: Serial,
        wanted: u32,
        if_absent: IfAbsent,
    ) -> Result<Found> {
        let found = self.resolve(caller, id, if_absent)?;
        let key = self.get(found.serial)?;
        key.ensure_alive()?;
        ensure(caller.may(wanted, key, found.is_possessed), Errno::EACCES).map(|()| found)
    }

    pub(super) fn open_keyring(&mut self, caller: &mut Caller, id: Serial, wanted: u32) -> Result<Found> {
        let found = self.open(
            caller,
            id,
            wanted,
            if wanted == permission::WRITE { IfAbsent::Create } else { IfAbsent::Fail },
        )?;
        ensure(self.get(found.serial)?.kind == Type::Keyring, Errno::ENOTDIR).map(|()| found)
    }

    /// `keys`, and all that lies below those of them that `is_open` admits, nearest first.
    pub(super) fn descend(
        &self,
        mut keys: Vec<Serial>,
        depth: usize,
        is_open: &dyn Fn(&Key) -> bool,
    ) -> Result<Vec<Serial>> {
        let mut level = 0..keys.len();
        for _ in 0..depth {
            for at in level.clone() {
                let Some(key) = self.all.get(&keys[at]).filter(|key| is_open(key)) else { continue };
                for member in &key.members {
                    // A keyring that is reached twice is searched once.
                    if self.get(*member)?.members.is_empty() || !keys.contains(member) {
                        budget::push(&mut keys, *member)?;
                    }
                }
            }
            level = level.end..keys.len();
            if level.is_empty() {
                break;
            }
        }
        Ok(keys)
    }

    /// The keys that the caller can search for, starting from `keyrings`.
    pub(super) fn searchable(
        &self,
        caller: &Caller,
        keyrings: Vec<Serial>,
        is_possessed: bool,
    ) -> Result<Vec<Serial>> {
        let may_search = |key: &Key| caller.may(permission::SEARCH, key, is_possessed);
        let mut keys =
            self.descend(keyrings, MAX_DEPTH + 1, &|key| may_search(key) && key.ensure_alive().is_ok())?;
        keys.retain(|&serial| self.get(serial).is_ok_and(may_search));
        Ok(keys)
    }

    pub(super) fn possessed(&self, caller: &Caller) -> Result<Vec<Serial>> {
        let of_user =
            self.users.get(&caller.real_uid).and_then(|account| Some(&account.keyrings.as_ref()?[1]));
        let own =
            [caller.thread.as_ref(), caller.own.process.as_ref(), caller.own.session.as_ref().or(of_user)];
        self.searchable(caller, own.into_iter().flatten().map(|anchor| anchor.0).collect(), true)
    }

    /// The first of `keys` that matches and can be used. If none can, the error is that of the first to match.
    pub(super) fn choose(&self, keys: &[Serial], kind: Type, description: &[u8]) -> Option<Result<Serial>> {
        let outcomes = keys.iter().filter_map(|&serial| {
            let key =
                self.all.get(&serial).filter(|key| key.kind == kind && key.description == description)?;
            let is_negative = key.status == Status::Negative;
            // A negative key that has expired no longer holds off a new request.
            (!is_negative || key.ensure_alive().is_ok())
                .then(|| ensure(!is_negative, Errno::ENOKEY).and(key.ensure_alive()).map(|()| serial))
        });
        outcomes.reduce(|first, next| if first.is_err() && next.is_ok() { next } else { first })
    }
}
