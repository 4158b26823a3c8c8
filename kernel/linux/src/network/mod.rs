//! The internet protocols, as the rest of the kernel sees them. `unikiln_shards` holds the stacks and their locks, and
//! decides when they run. The scheduler calls the functions here, each for its own CPU and with no lock held.

mod device;
mod name_service;
mod setup;
mod socket;
mod timeouts;

use crate::sched::{WaitQueue, cpu};
pub use setup::{shut_down, start};
pub use socket::{Ancillary, InternetSocket};
pub use timeouts::Timeouts;
use unikiln_hal::sync::{AtomicBool, Once, Shared};
use unikiln_hal::{memory_use, smp, time};
use unikiln_net::{DeviceInfo, Ready};

pub type Stack = unikiln_shards::Stack<Hooks>;

static NETWORK: Once<unikiln_shards::Network<Hooks>> = Once::new();
/// Set under a shard's lock, where no file can be written.
static HAS_NEW_LEASE: AtomicBool = AtomicBool::new(false);

pub struct Hooks;

impl unikiln_shards::Kernel for Hooks {
    type Device = device::Device;
    type Watcher = Shared<WaitQueue>;

    #[inline(always)]
    fn now() -> u64 {
        time::now()
    }

    #[inline(always)]
    fn current_cpu() -> usize {
        smp::current_cpu()
    }

    #[inline(always)]
    fn notify(watchers: &Self::Watcher, ready: Ready) {
        watchers.notify(socket::events(ready));
    }

    #[inline(always)]
    fn interrupt_by(_: u64) {
        cpu::need_attention();
    }

    fn on_lease() {
        HAS_NEW_LEASE.store(true);
        cpu::need_attention();
    }
}

/// When this CPU must next call `handle_interrupt`.
#[inline]
pub fn deadline() -> u64 {
    NETWORK.deadline()
}

/// For any interrupt. `has_fired` if the device's is among them.
#[inline]
pub fn handle_interrupt(has_fired: bool, now: u64) {
    NETWORK.on_interrupt(has_fired, now);
}

/// For a machine that may have been away, as in a snapshot. A pool then drops its dead connections before it uses them.
#[cold]
pub fn probe_peers() {
    NETWORK.for_each_stack(Stack::probe_peers);
    NETWORK.flush();
}

/// Does what could not be done under a shard's lock.
#[inline]
pub fn deliver_events() {
    if HAS_NEW_LEASE.load() && HAS_NEW_LEASE.swap(false) {
        name_service::update();
    }
}

/// Takes in the frames that have arrived, if any.
#[inline]
pub fn poll() {
    NETWORK.poll();
}

/// For a program that has run out of work: sends what it has written, too.
#[inline]
pub fn flush() {
    NETWORK.flush();
}

/// Returns whether this CPU may sleep until its deadline, once the network has been flushed.
pub fn quiet() -> bool {
    NETWORK.prepare_to_sleep()
}

/// Frees what the stacks only keep for reuse. Returns whether that was any page.
#[cold]
pub fn shrink() -> bool {
    let before = memory_use().free_pages;
    NETWORK.get().into_iter().for_each(|network| network.shrink());
    memory_use().free_pages > before
}

pub fn devices() -> alloc::vec::Vec<DeviceInfo> {
    NETWORK.with_interface(|stack| stack.devices())
}

/// Runs `action` on each shard in turn, under its lock.
pub fn for_each_stack(action: &mut dyn FnMut(&mut Stack)) {
    NETWORK.for_each_stack(action);
}
