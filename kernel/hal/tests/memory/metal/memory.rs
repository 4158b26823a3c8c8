//! Physical memory is a file, and the kernel's two views of it are mappings of that file.

#[path = "../../../src/metal/memory/bitmap.rs"]
pub mod bitmap;
#[path = "../../../src/metal/memory/copy.rs"]
pub mod copy;
#[path = "../../../src/metal/memory/counted.rs"]
pub mod counted;
#[path = "../../../src/metal/memory/entry.rs"]
pub mod entry;
#[path = "../../../src/metal/memory/frame.rs"]
pub mod frame;
#[cfg(feature = "smp")]
#[path = "../../../src/metal/memory/frame_cache.rs"]
pub mod frame_cache;
#[path = "../../../src/metal/memory/heap.rs"]
pub mod heap;
#[path = "../../../src/metal/memory/large.rs"]
pub mod large;
#[path = "../../../src/metal/memory/page_table.rs"]
pub mod page_table;
#[path = "../../../src/metal/memory/root.rs"]
pub mod root;
#[path = "../../../src/metal/memory/scattered.rs"]
pub mod scattered;
#[path = "../../../src/metal/memory/slab.rs"]
pub mod slab;
#[cfg(feature = "smp")]
#[path = "../../../src/metal/memory/slab_cache.rs"]
pub mod slab_cache;
#[path = "../../../src/metal/memory/update.rs"]
pub mod update;
#[path = "../../../src/metal/memory/user.rs"]
pub mod user;

use super::cpu::instructions::FORGOTTEN;
use crate::{MAX_CPUS, PAGE_BYTES};
use std::ops::Range;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub const DIRECT_MAP: usize = 0x2000_0000_0000;
pub const SCATTERED_BASE: usize = 0x3000_0000_0000;
const DEVICE_BASE: usize = 0x3100_0000_0000;

/// As firmware gives it, with a hole and ends that are not aligned.
pub const RAM: [Range<usize>; 3] = [0..0x9_fc00, 0x10_0000..0x180_0123, 0x1a0_0100..0x400_0000];
pub const IMAGE: Range<usize> = 0x10_0000..0x14_0800;

static FILE: LazyLock<i32> = LazyLock::new(|| {
    // SAFETY: the calls get valid arguments.
    unsafe {
        let file = libc::memfd_create(c"ram".as_ptr(), 0);
        assert_eq!(libc::ftruncate(file, RAM[2].end as i64), 0);
        file
    }
});

fn map_file(address: usize, physical: Range<usize>) {
    let (rights, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED_NOREPLACE);
    // SAFETY: it replaces no mapping.
    let got =
        unsafe { libc::mmap(address as _, physical.len(), rights, flags, *FILE, physical.start as i64) };
    assert_eq!(got.addr(), address, "the address is in use");
}

/// There is one machine, so tests take turns. The caller becomes its first CPU.
pub fn machine() -> MutexGuard<'static, ()> {
    static MACHINE: LazyLock<Mutex<()>> = LazyLock::new(|| {
        map_file(DIRECT_MAP, 0..RAM[2].end);
        // SAFETY: this happens once, and the memory is mapped. Nothing may count on its being zero.
        unsafe {
            pointer::<u8>(0).write_bytes(0xa5, RAM[2].end);
            frame::init(&RAM, &[IMAGE]);
        }
        scattered::init();
        Mutex::new(())
    });
    become_cpu(0);
    FORGOTTEN.take();
    MACHINE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn become_cpu(cpu: usize) {
    unikiln_hal::smp::become_cpu(cpu, MAX_CPUS.min(3));
}

/// Runs `work` on each CPU at once. Afterwards their caches of frames are empty.
pub fn on_each_cpu(work: impl Fn(usize) + Sync) {
    let work = &work;
    std::thread::scope(|threads| {
        for cpu in 0..MAX_CPUS.min(3) {
            threads.spawn(move || {
                become_cpu(cpu);
                work(cpu);
                frame::has_room_for(usize::MAX);
            });
        }
    });
}

pub fn free_pages() -> usize {
    frame::memory_use().free_pages
}

/// What a CPU would find if it walked the table.
pub fn entry_for(table: &root::TableHandle, address: usize) -> usize {
    // SAFETY: the handle keeps the root, and no table is being freed.
    unsafe { entry::find(table.table(), address).map_or(0, entry::Slot::get) }
}

pub fn pointer<T>(physical: usize) -> *mut T {
    (DIRECT_MAP + physical) as *mut T
}

/// # Safety
/// As on metal.
pub unsafe fn bytes(physical: Range<usize>) -> &'static [u8] {
    // SAFETY: passed on to the caller.
    unsafe { std::slice::from_raw_parts(pointer(physical.start), physical.len()) }
}

mod kernel_map {
    use super::{PAGE_BYTES, entry, map_file};
    use std::collections::BTreeMap;
    use std::sync::Mutex;

    pub const ROOT_ENTRIES: [usize; 0] = [];

    static FRAMES: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

    pub fn root() -> usize {
        0
    }

    pub unsafe fn map(address: usize, value: usize) -> Result<(), crate::OutOfMemory> {
        let frame = value & entry::ADDRESS;
        map_file(address, frame..frame + PAGE_BYTES);
        FRAMES.lock().unwrap().insert(address, frame);
        Ok(())
    }

    pub unsafe fn unmap(address: usize) {
        // SAFETY: `map` mapped it.
        unsafe { libc::munmap(address as _, PAGE_BYTES) };
    }

    pub unsafe fn frame_at(address: usize) -> usize {
        FRAMES.lock().unwrap()[&address]
    }
}
