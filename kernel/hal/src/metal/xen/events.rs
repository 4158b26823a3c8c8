//! Event channels, in the two-level interface. All go to the first processor, by one vector.

use super::{SHARED_INFO, store};
use crate::sync::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

// Offsets in `shared_info`. This guest has fewer than 64 channels, so one word of each table serves.
const UPCALL_PENDING: usize = 0;
const PENDING_WORDS: usize = 8;
const PENDING: usize = 2048;
const MASK: usize = 2560;

const SHUTDOWN_KEY: &str = "control/shutdown";

static STORE_PORT: AtomicU32 = AtomicU32::new(0);

pub struct Events {
    /// From the network device or a disk.
    pub device: bool,
    pub store: bool,
}

pub(super) fn init() {
    SHARED_INFO.write(MASK, u64::MAX);
    if let Some(port) = store::open() {
        STORE_PORT.store(port);
        store::watch(SHUTDOWN_KEY);
        unmask(port);
    }
}

pub(super) fn unmask(port: u32) {
    SHARED_INFO.atomic(MASK).fetch_and(!(1 << port), SeqCst);
    // An event that came while it was masked would hide the next.
    SHARED_INFO.atomic(PENDING).fetch_and(!(1 << port), SeqCst);
}

/// Xen raises the vector again and again until this is called.
pub fn take() -> Events {
    SHARED_INFO.write(UPCALL_PENDING, 0_u8);
    SHARED_INFO.atomic(PENDING_WORDS).store(0, SeqCst);
    let pending = SHARED_INFO.atomic(PENDING).swap(0, SeqCst) & !SHARED_INFO.read::<u64>(MASK);
    let store = 1 << STORE_PORT.load();
    Events { device: pending & !store != 0, store: pending & store != 0 }
}

/// Whether `xl shutdown` or `xl reboot` has asked. Clearing the key tells it that the guest has heard.
pub fn take_shutdown_request() -> bool {
    let is_asked = store::take_change()
        && store::read(SHUTDOWN_KEY).is_some_and(|it| matches!(&*it, "poweroff" | "halt" | "reboot"));
    if is_asked {
        store::write(SHUTDOWN_KEY, "");
    }
    is_asked
}
