//! Xen's paravirtual interface, for a PVH or HVM guest. The layouts are those of Xen's `xen/include/public`.

#[cfg(feature = "volumes")]
pub mod block;
#[cfg(feature = "network")]
mod bus;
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
use super::memory::mmio::Mmio;
use crate::PAGE_BYTES;
use crate::sync::Once;

static SHARED_INFO: Once<Mmio> = Once::new();

pub fn init() {
    if !hypervisor_is(b"XenVMMXenVMM") {
        return;
    }
    // This also tells Xen that the guest is 64-bit, which the layout of `shared_info` depends on.
    hypercall::send_events_to(if cfg!(feature = "network") { super::cpu::trap::XEN_VECTOR } else { 0 });
    let (page, physical) = Mmio::shared(PAGE_BYTES);
    // SAFETY: the page is Xen's for ever.
    unsafe { hypercall::place(hypercall::Space::SharedInfo, physical) };
    SHARED_INFO.set(page);
    #[cfg(feature = "network")]
    events::init();
}

pub fn is_present() -> bool {
    SHARED_INFO.get().is_some()
}

pub fn shared_info() -> Option<Mmio> {
    SHARED_INFO.get().copied()
}

/// Returns only on another hypervisor.
pub fn power_off() {
    if is_present() {
        hypercall::shut_down();
    }
}
