//! The disk that holds the root filesystem, when that is not loaded with the kernel: the first virtio-blk device.
//!
//! It is only read, one request at a time, and the CPU halts until each is done. So a read may be made under a spin
//! lock, and needs none of the parking that volumes have.

use super::queue::{Direction, Queue};
use super::{Device, discovery};
use crate::PAGE_BYTES;
use crate::metal::cpu::trap::{self, POKE_VECTOR};
use crate::metal::lock::Lock;
use crate::metal::memory::{kernel_map::physical_run, mmio::Mmio, run::Run};
use crate::metal::{smp, time};
use crate::sync::Once;

const DEVICE_ID: u32 = 2;
const SECTOR_BYTES: u64 = 512;
/// A request is its header, its data and its status.
const QUEUE_SIZE: u16 = 4;
const HEADER_BYTES: usize = 16;
const STATUS_OK: u8 = 0;
/// Of the `volume_name` in an EROFS superblock.
const LABEL_OFFSET: usize = 1024 + 64;

// The runner and the exporter look for this note, before they leave the root filesystem out of memory.
core::arch::global_asm!(
    ".pushsection .note.unikiln, \"a\", @note",
    ".balign 4",
    ".long 8, 8, 1",
    ".asciz \"Unikiln\"",
    ".asciz \"paging\"",
    ".balign 4",
    ".popsection",
);

static DISK: Once<RootDisk> = Once::new();

struct Driver {
    device: Device,
    queue: Queue,
    /// A header that is all zeros asks to read. The status follows it.
    request: Mmio,
    request_address: usize,
}

pub struct RootDisk {
    /// Where the filesystem begins.
    offset: u64,
    driver: Lock<Driver>,
}

/// Says whether there is such a disk. One whose filesystem lacks `label` is left to be found again, as a volume's.
pub fn open(offset: u64, label: Option<&[u8]>) -> bool {
    let Some(device) = Device::claim(DEVICE_ID, 0) else { return false };
    // The interrupt only has to end a halt.
    let queue = device.transport.route_interrupts(0, POKE_VECTOR).and_then(|()| device.queue(0, QUEUE_SIZE));
    let Some(queue) = queue else { return false };
    device.finish();
    let (request, request_address) = Mmio::shared(HEADER_BYTES + 1);
    let mut driver = Driver { device, queue, request, request_address };
    if label.is_none_or(|label| driver.finds_label(offset, label)) {
        DISK.set(RootDisk { offset, driver: Lock::new(driver) });
        return true;
    }
    driver.device.transport.set_status(0);
    discovery::give_back(DEVICE_ID, driver.device.transport);
    false
}

impl RootDisk {
    pub fn get() -> Option<&'static Self> {
        DISK.get()
    }

    /// Fills `pages` from the filesystem's block `first` on, and says whether that worked.
    pub fn read(&self, first: u64, pages: &mut [[u8; PAGE_BYTES]]) -> bool {
        let (mut bytes, mut offset) = (pages.as_flattened_mut(), self.offset + first * PAGE_BYTES as u64);
        while let Some((address, run)) = bytes.first().map(physical_run) {
            let Some(piece) = bytes.split_off_mut(..run.min(bytes.len())) else { break };
            // SAFETY: the piece is borrowed until the read has ended.
            if !self.driver.with(|driver| unsafe { driver.read(offset, address, piece.len()) }) {
                return false;
            }
            // The device wrote it, which the compiler cannot know.
            offset += core::hint::black_box(piece).len() as u64;
        }
        true
    }
}

impl Driver {
    fn finds_label(&mut self, offset: u64, label: &[u8]) -> bool {
        let Ok(mut run) = Run::new(1) else { return false };
        let page = &mut run.pages()[0];
        // SAFETY: the page is ours.
        let is_read = unsafe { self.read(offset, physical_run(&page[0]).0, PAGE_BYTES) };
        is_read && core::hint::black_box(page)[LABEL_OFFSET..].starts_with(label)
    }

    /// # Safety
    /// The physical memory must be the caller's to write.
    unsafe fn read(&mut self, offset: u64, address: usize, bytes: usize) -> bool {
        self.request.write(8, offset / SECTOR_BYTES);
        self.request.write(HEADER_BYTES, !STATUS_OK);
        let mut chain = self.queue.new_chain();
        self.queue.add(&mut chain, self.request_address, HEADER_BYTES, Direction::ToDevice);
        self.queue.add(&mut chain, address, bytes, Direction::FromDevice);
        self.queue.add(&mut chain, self.request_address + HEADER_BYTES, 1, Direction::FromDevice);
        self.queue.request_interrupt();
        // SAFETY: the request is never freed, and the caller vouches for the data.
        unsafe { self.queue.push_chain(chain) };
        self.queue.kick();
        self.wait();
        self.queue.pop().is_some() && self.request.read::<u8>(HEADER_BYTES) == STATUS_OK
    }

    fn wait(&self) {
        // Only a line that has been lowered can rise again.
        let is_done = || {
            self.device.transport.acknowledge_interrupt();
            self.queue.has_used()
        };
        if smp::cpu_count() > 1 {
            // The interrupt goes to the first CPU, so the others must look for themselves.
            return time::wait_until(is_done);
        }
        // With no timer, a count of instructions does not depend on how long the host takes.
        while {
            trap::idle();
            !is_done()
        } {}
        if trap::has_fired() {
            // The kernel hears of the others that came meanwhile at its next interrupt.
            time::set_timer(0);
        }
    }
}
