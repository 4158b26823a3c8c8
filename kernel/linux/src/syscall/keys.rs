//! The calls on keys. They copy their arguments in and their results out while no lock is held.

use crate::keys::{self, Caller, Keys, Serial, Type};
use crate::task::Task;
use crate::{Errno, Result, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::general::CAP_SYS_ADMIN;
use unikiln_hal::PAGE_BYTES;

const GET_KEYRING_ID: u32 = 0;
const JOIN_SESSION_KEYRING: u32 = 1;
const UPDATE: u32 = 2;
const REVOKE: u32 = 3;
const CHOWN: u32 = 4;
const SETPERM: u32 = 5;
const DESCRIBE: u32 = 6;
const CLEAR: u32 = 7;
const LINK: u32 = 8;
const UNLINK: u32 = 9;
const SEARCH: u32 = 10;
const READ: u32 = 11;
const SET_REQKEY_KEYRING: u32 = 14;
const SET_TIMEOUT: u32 = 15;
const INVALIDATE: u32 = 21;

/// Runs `action` under the lock of the keys, and keeps the keyrings that it gives the caller.
fn with_keys<T>(task: &mut Task, action: impl FnOnce(&mut Keys, &mut Caller) -> Result<T>) -> Result<T> {
    let (credentials, mut keys) = (task.process.credentials(), keys::lock());
    let mut caller = Caller {
        user: credentials.effective(),
        real_uid: credentials.real().uid,
        is_administrator: credentials.can(CAP_SYS_ADMIN),
        thread: task.keyring.take(),
        own: task.process.keyrings.lock().clone(),
    };
    let result = action(&mut keys, &mut caller);
    (*task.keyring, *task.process.keyrings.lock()) = (caller.thread, caller.own);
    result
}

fn read_text(task: &mut Task, address: usize, limit: usize) -> Result<Vec<u8>> {
    let text = task.read_string(address, limit)?;
    ensure(text.len() < limit, Errno::EINVAL).map(|()| text)
}

fn read_optional_text(task: &mut Task, address: usize) -> Result<Option<Vec<u8>>> {
    (address != 0).then(|| read_text(task, address, PAGE_BYTES)).transpose()
}

/// `None` for a type that the kernel lacks.
fn read_type(task: &mut Task, address: usize) -> Result<Option<Type>> {
    let name = read_text(task, address, 32)?;
    ensure(!name.is_empty(), Errno::EINVAL)?;
    ensure(!name.starts_with(b"."), Errno::EPERM).map(|()| Type::named(&name))
}

pub fn add_key(
    task: &mut Task,
    kind: usize,
    description: usize,
    [address, len]: [usize; 2],
    keyring: Serial,
) -> Result<u32> {
    ensure(len < 1 << 20, Errno::EINVAL)?;
    let (kind, description) =
        (read_type(task, kind)?, read_optional_text(task, description)?.unwrap_or_default());
    let (payload, kind) = (task.read_array(address, len)?, kind.ok_or(Errno::ENODEV)?);
    with_keys(task, |keys, caller| keys.add(caller, keyring, kind, description, payload))
        .map(Serial::cast_unsigned)
}

pub fn request_key(
    task: &mut Task,
    kind: usize,
    description: usize,
    callout: usize,
    keyring: Serial,
) -> Result<u32> {
    let (kind, description) = (read_type(task, kind)?, read_text(task, description, PAGE_BYTES)?);
    let callout = read_optional_text(task, callout)?;
    with_keys(task, |keys, caller| keys.request(caller, keyring, kind, description, callout.as_deref()))
        .map(Serial::cast_unsigned)
}

pub fn keyctl(task: &mut Task, operation: u32, [first, second, third, fourth]: [usize; 4]) -> Result<u32> {
    let (id, other) = (first as Serial, second as Serial);
    let serial = match operation {
        GET_KEYRING_ID => with_keys(task, |keys, caller| keys.serial_of(caller, id, other as usize)),
        JOIN_SESSION_KEYRING => {
            let name = read_optional_text(task, first)?;
            with_keys(task, |keys, caller| keys.join_session(caller, name.as_deref()))
        }
        SEARCH => {
            let (kind, description) = (read_type(task, second)?, read_text(task, third, PAGE_BYTES)?);
            with_keys(task, |keys, caller| keys.search(caller, id, kind, &description, fourth as Serial))
        }
        SET_REQKEY_KEYRING => with_keys(task, |keys, caller| keys.choose_for_requests(caller, id)),
        DESCRIBE | READ => {
            let bytes = with_keys(task, |keys, caller| {
                if operation == READ { keys.read(caller, id) } else { keys.describe(caller, id) }
            })?;
            if second != 0 && bytes.len() <= third {
                task.write_bytes(second, &bytes)?;
            }
            Ok(bytes.len() as Serial)
        }
        UPDATE => {
            ensure(third <= PAGE_BYTES, Errno::EINVAL)?;
            let payload = task.read_array(second, third)?;
            with_keys(task, |keys, caller| keys.update(caller, id, payload)).map(|()| 0)
        }
        _ => with_keys(task, |keys, caller| match operation {
            REVOKE => keys.revoke(caller, id),
            CHOWN => keys.change_owner(caller, id, second as u32, third as u32),
            SETPERM => keys.set_permissions(caller, id, second as u32),
            CLEAR => keys.clear(caller, id),
            LINK => keys.link(caller, id, other),
            UNLINK => keys.unlink(caller, id, other),
            SET_TIMEOUT => keys.set_timeout(caller, id, second as u32),
            INVALIDATE => keys.invalidate(caller, id),
            _ => Err(Errno::EOPNOTSUPP),
        })
        .map(|()| 0),
    };
    serial.map(Serial::cast_unsigned)
}
