//! A client of the XenStore, with one request at a time and one watch.

use super::{byte_ring::ByteRing, hypercall};
use crate::metal::lock::Lock;
use alloc::{string::String, vec, vec::Vec};

/// `HVM_PARAM_STORE_PFN`
const PARAMETER: u64 = 1;
#[cfg(feature = "volumes")]
const DIRECTORY: u32 = 1;
const READ: u32 = 2;
const WATCH: u32 = 4;
const WRITE: u32 = 11;
const WATCH_EVENT: u32 = 15;
const MAX_BODY_BYTES: usize = 4096;

struct Store {
    requests: ByteRing,
    replies: ByteRing,
    has_changed: bool,
}

static STORE: Lock<Option<Store>> = Lock::new(None);

/// Returns its event channel.
pub fn open() -> Option<u32> {
    let (page, port) = hypercall::builtin_ring(PARAMETER)?;
    let requests = ByteRing { page, port, data_at: 0, bytes: 1024, consumed_at: 2048 };
    let replies = ByteRing { data_at: 1024, consumed_at: 2056, ..requests };
    STORE.with(|slot| *slot = Some(Store { requests, replies, has_changed: false }));
    Some(port)
}

pub fn read(key: &str) -> Option<String> {
    String::from_utf8(ask(READ, key, "")?).ok()
}

/// The names under a key.
#[cfg(feature = "volumes")]
pub fn list(key: &str) -> Vec<String> {
    let names = String::from_utf8(ask(DIRECTORY, key, "").unwrap_or_default()).unwrap_or_default();
    names.split_terminator('\0').map(String::from).collect()
}

pub fn write(key: &str, value: &str) -> Option<()> {
    ask(WRITE, key, value).map(drop)
}

pub fn watch(key: &str) {
    ask(WATCH, key, "token\0");
}

/// Whether the watched key has been written since the last call.
pub fn take_change() -> bool {
    STORE.with(|store| {
        store.as_mut().is_some_and(|store| {
            while store.replies.held() > 0 {
                store.receive();
            }
            core::mem::take(&mut store.has_changed)
        })
    })
}

/// `None` if the store refuses.
fn ask(kind: u32, key: &str, value: &str) -> Option<Vec<u8>> {
    let header = [kind, 0, 0, (key.len() + 1 + value.len()) as u32].map(u32::to_le_bytes);
    STORE.with(|store| {
        let store = store.as_mut()?;
        store.requests.write(&[header.as_flattened(), key.as_bytes(), &[0], value.as_bytes()].concat());
        let (answered, body) = core::iter::repeat_with(|| store.receive()).find(|it| it.0 != WATCH_EVENT)?;
        (answered == kind).then_some(body)
    })
}

impl Store {
    fn receive(&mut self) -> (u32, Vec<u8>) {
        let mut header = [[0; 4]; 4];
        self.replies.read(header.as_flattened_mut());
        let [kind, _, _, bytes] = header.map(u32::from_le_bytes);
        let mut body = vec![0; MAX_BODY_BYTES.min(bytes as usize)];
        self.replies.read(&mut body);
        self.has_changed |= kind == WATCH_EVENT;
        (kind, body)
    }
}
