//! What `add_key(2)`, `request_key(2)` and `keyctl(2)` do. Each `id` is a serial number or a `KEY_SPEC_*`.

use super::access::{IfAbsent, PROCESS, SESSION, THREAD};
use super::permission::*;
use super::{Caller, HAS_GARBAGE, Keys, Serial, Status, Type};
use crate::time::SECOND;
use crate::{Errno, Result, budget, errno::ensure};
use alloc::{format, vec, vec::Vec};
use unikiln_hal::time;
use zerocopy::IntoBytes;

const MAX_PAYLOAD_BYTES: usize = 32_767;
const NEGATIVE_LIFETIME: u64 = 60 * SECOND;
const UNCHANGED: u32 = u32::MAX;

fn check_payload(kind: Type, payload: &[u8]) -> Result<()> {
    let sizes = if kind == Type::Keyring { 0..=0 } else { 1..=MAX_PAYLOAD_BYTES };
    ensure(sizes.contains(&payload.len()), Errno::EINVAL)
}

impl Keys {
    /// The member that a key of this type and description would take the place of.
    fn namesake(&self, keyring: Serial, kind: Type, description: &[u8]) -> Option<Serial> {
        let is_like = |member: &Serial| {
            self.get(*member).is_ok_and(|it| it.kind == kind && it.description == description)
        };
        self.get(keyring).ok()?.members.iter().copied().find(is_like)
    }

    pub(super) fn add_member(&mut self, keyring: Serial, member: Serial) -> Result<()> {
        ensure(!self.descend(vec![member], usize::MAX, &|_| true)?.contains(&keyring), Errno::EDEADLK)?;
        let key = self.get(member)?;
        let namesake = self.namesake(keyring, key.kind, &key.description);
        self.get_mut(keyring)?.members.try_reserve(1)?;
        self.charge(self.get(keyring)?.uid, 0, size_of::<Serial>())?;
        self.retain_members(keyring, &|old| Some(old) != namesake);
        self.get_mut(keyring).map(|key| key.members.push(member))
    }

    fn set_payload(&mut self, serial: Serial, payload: Vec<u8>) -> Result<()> {
        let key = self.get(serial)?;
        let (uid, old_bytes) = (key.uid, key.payload.len());
        if payload.len() > old_bytes {
            self.charge(uid, 0, payload.len() - old_bytes)?;
        }
        self.refund(uid, 0, old_bytes.saturating_sub(payload.len()));
        let key = self.get_mut(serial)?;
        (key.payload, key.status, key.expires_at) = (payload, Status::Valid, u64::MAX);
        Ok(())
    }

    /// Makes a key in a keyring, or else leaves nothing behind.
    fn add_new(
        &mut self,
        caller: &Caller,
        keyring: Serial,
        kind: Type,
        description: Vec<u8>,
        payload: Vec<u8>,
    ) -> Result<Serial> {
        let permissions = if kind == Type::Logon { USUAL & !(READ << 24) } else { USUAL };
        let serial = self.create(kind, description, caller.ids(), permissions)?;
        let added = self.set_payload(serial, payload).and_then(|()| self.add_member(keyring, serial));
        added.inspect_err(|_| self.remove(serial)).map(|()| serial)
    }

    pub fn add(
        &mut self,
        caller: &mut Caller,
        keyring: Serial,
        kind: Type,
        description: Vec<u8>,
        payload: Vec<u8>,
    ) -> Result<Serial> {
        let keyring = self.open_keyring(caller, keyring, WRITE)?;
        ensure(kind != Type::Keyring || !description.starts_with(b"."), Errno::EPERM)?;
        // A `logon` key is described as SERVICE:NAME.
        let has_service = description.iter().position(|&byte| byte == b':').is_some_and(|at| at > 0);
        ensure(!description.is_empty() && (kind != Type::Logon || has_service), Errno::EINVAL)?;
        check_payload(kind, &payload)?;
        let is_updatable = |&old: &Serial| {
            kind != Type::Keyring && self.get(old).is_ok_and(|it| it.status != Status::Revoked)
        };
        let Some(old) = self.namesake(keyring.serial, kind, &description).filter(is_updatable) else {
            return self.add_new(caller, keyring.serial, kind, description, payload);
        };
        ensure(caller.may(WRITE, self.get(old)?, keyring.is_possessed), Errno::EACCES)?;
        self.set_payload(old, payload).map(|()| old)
    }

    /// Looks among the caller's own keyrings, and links what it finds to `destination`, unless that is 0.
    /// No program is ever run to make a key, so a request that has `callout` leaves a negative one for a minute.
    pub fn request(
        &mut self,
        caller: &mut Caller,
        destination: Serial,
        kind: Option<Type>,
        description: Vec<u8>,
        callout: Option<&[u8]>,
    ) -> Result<Serial> {
        let destination =
            (destination != 0).then(|| self.open_keyring(caller, destination, WRITE)).transpose()?;
        let kind = kind.ok_or(Errno::ENOKEY)?;
        if let Some(found) = self.choose(&self.possessed(caller)?, kind, &description).transpose()? {
            return destination.map_or(Ok(()), |it| self.link(caller, found, it.serial)).map(|()| found);
        }
        ensure(callout.is_some(), Errno::ENOKEY)?;
        ensure(kind != Type::Keyring, Errno::EPERM)?;
        let keyring = destination.map_or_else(|| self.keyring_for_requests(caller), |it| Ok(it.serial))?;
        let serial = self.add_new(caller, keyring, kind, description, Vec::new())?;
        let key = self.get_mut(serial)?;
        (key.status, key.expires_at) = (Status::Negative, time::now() + NEGATIVE_LIFETIME);
        Err(Errno::ENOKEY)
    }

    /// The one that the caller has chosen or, if it lacks that, the next wider one.
    fn keyring_for_requests(&mut self, caller: &mut Caller) -> Result<Serial> {
        let mut id = -Serial::from(caller.own.for_requests.max(1));
        while id == THREAD && caller.thread.is_none() || id == PROCESS && caller.own.process.is_none() {
            id -= 1;
        }
        self.open(caller, id, WRITE, IfAbsent::Fail).map(|found| found.serial)
    }

    /// `choice` is a `KEY_REQKEY_DEFL_*`. Returns the old one.
    pub fn choose_for_requests(&mut self, caller: &mut Caller, choice: i32) -> Result<Serial> {
        const NO_CHANGE: i32 = -1;
        let old = caller.own.for_requests.into();
        ensure((NO_CHANGE..=5).contains(&choice), Errno::EINVAL)?;
        if matches!(-choice, THREAD | PROCESS) {
            self.resolve(caller, -choice, IfAbsent::Create)?;
        }
        caller.own.for_requests = if choice == NO_CHANGE { old } else { choice } as u8;
        Ok(old)
    }

    pub fn serial_of(&mut self, caller: &mut Caller, id: Serial, create: usize) -> Result<Serial> {
        self.open(caller, id, SEARCH, if create == 0 { IfAbsent::Fail } else { IfAbsent::Create })
            .map(|found| found.serial)
    }

    /// With no name, the new session keyring is nobody else's.
    pub fn join_session(&mut self, caller: &mut Caller, name: Option<&[u8]>) -> Result<Serial> {
        ensure(name.is_none_or(|name| !name.starts_with(b".")), Errno::EPERM)?;
        let known = self.all.iter().find(|(_, key)| {
            key.kind == Type::Keyring
                && Some(&key.description[..]) == name
                && key.ensure_alive().is_ok()
                && caller.may(SEARCH, key, false)
        });
        caller.own.session = match (known.map(|(&serial, _)| serial), name) {
            (Some(serial), _) => Some(self.anchor(serial)?),
            (None, Some(name)) => Some(self.new_keyring(name, caller.ids(), USUAL | (READ | LINK) << 16)?),
            (None, None) => None,
        };
        self.resolve(caller, SESSION, IfAbsent::Create).map(|found| found.serial)
    }

    pub fn update(&mut self, caller: &mut Caller, id: Serial, payload: Vec<u8>) -> Result<()> {
        let serial = self.open(caller, id, WRITE, IfAbsent::Fail)?.serial;
        let kind = self.get(serial)?.kind;
        ensure(kind != Type::Keyring, Errno::EOPNOTSUPP)?;
        check_payload(kind, &payload).and_then(|()| self.set_payload(serial, payload))
    }

    pub fn revoke(&mut self, caller: &mut Caller, id: Serial) -> Result<()> {
        let found = self
            .open(caller, id, WRITE, IfAbsent::Fail)
            .or_else(|_| self.open(caller, id, SET_ATTRIBUTES, IfAbsent::Fail))?;
        self.set_payload(found.serial, Vec::new())?;
        self.retain_members(found.serial, &|_| false);
        self.get_mut(found.serial).map(|key| key.status = Status::Revoked)
    }

    /// Takes it out of every keyring at once.
    pub fn invalidate(&mut self, caller: &mut Caller, id: Serial) -> Result<()> {
        let serial = self.open(caller, id, SEARCH, IfAbsent::Fail)?.serial;
        while let Some((&holder, _)) = self.all.iter().find(|(_, key)| key.members.contains(&serial)) {
            self.retain_members(holder, &|member| member != serial);
        }
        self.remove(serial);
        HAS_GARBAGE.store(true);
        Ok(())
    }

    pub fn change_owner(&mut self, caller: &mut Caller, id: Serial, uid: u32, gid: u32) -> Result<()> {
        let serial = self.open(caller, id, SET_ATTRIBUTES, IfAbsent::Create)?.serial;
        let key = self.get(serial)?;
        let (old_uid, bytes) = (key.uid, key.bytes());
        let [uid, gid] =
            [(uid, old_uid), (gid, key.gid)].map(|(new, old)| if new == UNCHANGED { old } else { new });
        ensure(
            caller.is_administrator || uid == old_uid && (gid == key.gid || caller.is_in_group(gid)),
            Errno::EACCES,
        )?;
        if uid != old_uid {
            self.charge(uid, 1, bytes)?;
            self.refund(old_uid, 1, bytes);
        }
        self.get_mut(serial).map(|key| (key.uid, key.gid) = (uid, gid))
    }

    pub fn set_permissions(&mut self, caller: &mut Caller, id: Serial, permissions: u32) -> Result<()> {
        ensure(permissions & !ALL == 0, Errno::EINVAL)?;
        let serial = self.open(caller, id, SET_ATTRIBUTES, IfAbsent::Create)?.serial;
        let key = self.get_mut(serial)?;
        ensure(caller.is_administrator || key.uid == caller.user.uid, Errno::EACCES)
            .map(|()| key.permissions = permissions)
    }

    /// After 0 seconds it never expires.
    pub fn set_timeout(&mut self, caller: &mut Caller, id: Serial, seconds: u32) -> Result<()> {
        let serial = self.open(caller, id, SET_ATTRIBUTES, IfAbsent::Create)?.serial;
        let expires_at = if seconds == 0 { u64::MAX } else { time::now() + u64::from(seconds) * SECOND };
        self.get_mut(serial).map(|key| key.expires_at = expires_at)
    }

    /// With a NUL at its end.
    pub fn describe(&mut self, caller: &mut Caller, id: Serial) -> Result<Vec<u8>> {
        let serial = self.open(caller, id, VIEW, IfAbsent::Fail)?.serial;
        let key = self.get(serial)?;
        let gid = if key.gid == u32::MAX { 65_534 } else { key.gid };
        let start = format!("{};{};{gid};{:08x};", key.kind.name(), key.uid, key.permissions);
        Ok([start.as_bytes(), &key.description, &[0]].concat())
    }

    /// Its payload, or a keyring's members. To possess a key is enough.
    pub fn read(&mut self, caller: &mut Caller, id: Serial) -> Result<Vec<u8>> {
        let found = self.resolve(caller, id, IfAbsent::Fail).or(Err(Errno::ENOKEY))?;
        let key = self.get(found.serial)?;
        ensure(key.status != Status::Negative, Errno::ENOKEY)?;
        ensure(found.is_possessed || caller.may(READ, key, false), Errno::EACCES)?;
        ensure(key.kind != Type::Logon, Errno::EOPNOTSUPP)?;
        key.ensure_alive()?;
        let bytes = if key.kind == Type::Keyring { key.members.as_bytes() } else { &key.payload };
        let mut copy = budget::zeroed(bytes.len())?;
        copy.copy_from_slice(bytes);
        Ok(copy)
    }

    pub fn clear(&mut self, caller: &mut Caller, keyring: Serial) -> Result<()> {
        self.open_keyring(caller, keyring, WRITE).map(|found| self.retain_members(found.serial, &|_| false))
    }

    pub fn link(&mut self, caller: &mut Caller, id: Serial, keyring: Serial) -> Result<()> {
        let keyring = self.open_keyring(caller, keyring, WRITE)?.serial;
        let member = self.open(caller, id, LINK, IfAbsent::Create)?.serial;
        self.add_member(keyring, member)
    }

    pub fn unlink(&mut self, caller: &mut Caller, id: Serial, keyring: Serial) -> Result<()> {
        let keyring = self.open(caller, keyring, WRITE, IfAbsent::Fail)?.serial;
        let (member, key) = (self.resolve(caller, id, IfAbsent::Fail)?.serial, self.get(keyring)?);
        ensure(key.kind == Type::Keyring, Errno::ENOTDIR)?;
        ensure(key.members.contains(&member), Errno::ENOENT)?;
        self.retain_members(keyring, &|old| old != member);
        Ok(())
    }

    /// Links what it finds to `destination`, unless that is 0.
    pub fn search(
        &mut self,
        caller: &mut Caller,
        keyring: Serial,
        kind: Option<Type>,
        description: &[u8],
        destination: Serial,
    ) -> Result<Serial> {
        let top = self.open_keyring(caller, keyring, SEARCH)?;
        let keys = self.searchable(caller, vec![top.serial], top.is_possessed)?;
        let found =
            kind.and_then(|kind| self.choose(&keys, kind, description)).unwrap_or(Err(Errno::ENOKEY))?;
        if destination == 0 { Ok(found) } else { self.link(caller, found, destination).map(|()| found) }
    }
}
