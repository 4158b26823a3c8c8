//! Xen's paravirtual interface, for a PVH or HVM guest. The layouts are those of Xen's `xen/include/public`.

mod byte_ring;
pub mod console;
#[cfg(feature = "network")]
pub mod events;
#[cfg(feature = "network")]
mod grants;
mod hypercall;
#[cfg(feature = "network")]
pub mod net;
#[cfg(feature = "network")]
mod ring;
#[cfg(feature = "network")]
mod store;

use super::cpu::hypervisor_is;
use super::lock::Lock;
use super::memory::mmio::Mmio;
use super::time::paravirtual::Reading;
use crate::PAGE_BYTES;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

// Offsets in `shared_info`.
const FIRST_CPU_TIME: usize = 32;
const WALL_CLOCK: usize = 3072;

static IS_PRESENT: AtomicBool = AtomicBool::new(false);
static SHARED_INFO: Lock<Mmio> = Lock::new(Mmio::EMPTY);

pub fn init() {
    if !hypervisor_is(b"XenVMMXenVMM") {
        return;
    }
    IS_PRESENT.store(true, Relaxed);
    // This also tells Xen that the guest is 64-bit, which the layout of `shared_info` depends on.
    hypercall::send_events_to(if cfg!(feature = "network") { super::cpu::trap::XEN_VECTOR } else { 0 });
    let (page, physical) = Mmio::shared(PAGE_BYTES);
    // SAFETY: the page is Xen's for ever.
    unsafe { hypercall::place(hypercall::Space::SharedInfo, physical) };
    SHARED_INFO.with(|slot| *slot = page);
    #[cfg(feature = "network")]
    events::init();
}

pub fn is_present() -> bool {
    IS_PRESENT.load(Relaxed)
}

pub fn clock() -> Option<Reading> {
    let page = is_present().then(|| SHARED_INFO.with(|page| *page))?;
    Reading::of(page, FIRST_CPU_TIME, WALL_CLOCK)
}

/// Returns only on another hypervisor.
pub fn power_off() {
    if is_present() {
        hypercall::shut_down();
    }
}
