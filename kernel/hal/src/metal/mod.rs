//! The interface on an x86-64 virtual machine.

mod boot;
#[cfg(feature = "channel")]
pub mod channel;
pub mod console;
mod cpu;
mod cpu_local;
#[cfg(feature = "volumes")]
mod disk;
mod lock;
mod memory;
#[cfg(feature = "network")]
mod nic;
#[cfg(feature = "volumes")]
pub mod park;
mod platform;
pub mod random;
#[cfg(feature = "network")]
mod restore;
#[cfg_attr(feature = "smp", path = "smp/mod.rs")]
#[cfg_attr(not(feature = "smp"), path = "smp/absent.rs")]
pub mod smp;
mod solo5;
mod stop;
pub mod time;
mod virtio;
#[cfg(feature = "network")]
mod vmxnet3;
mod xen;

#[cfg(feature = "volumes")]
pub use cpu::crc::crc32c;
pub use cpu::debug::{arm_breakpoints, disarm_breakpoints};
pub use cpu::trap::{idle, run_user, take_interrupts};
pub use cpu::vectors::VectorState;
pub use cpu::{capabilities, set_segment_bases, set_tsc_faulting};
#[cfg(feature = "volumes")]
pub use disk::{Disk, FramePart};
pub use memory::counted::Frame;
pub use memory::frame::{has_room, has_room_for, memory_use};
pub use memory::page_table::PageTable;
pub use memory::root::TableHandle;
pub use memory::run::Run;
pub use memory::user::{
    compare_exchange_user_u32, copy_from_user, copy_to_user, load_user_u32, try_value_from_user,
    try_value_to_user,
};
#[cfg(feature = "network")]
pub use nic::Nic;
pub use stop::{exit, out_of_memory, start_failed};
#[cfg(feature = "router")]
pub use virtio::ports::{Buffer, Ports};
#[cfg(feature = "paging")]
pub use virtio::root_disk::RootDisk;

/// Names the function that the kernel starts in.
#[macro_export]
macro_rules! entry {
    ($main:path) => {
        #[unsafe(no_mangle)]
        fn unikiln_main(boot: $crate::Boot) -> ! {
            $main(boot)
        }
    };
}
