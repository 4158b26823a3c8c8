//! What the host sends to port 1 of the virtio console. The device holds every page but the one that is being read.

use super::Device;
use super::queue::{Direction, Queue};
use crate::PAGE_BYTES;
use crate::metal::cpu::trap::CHANNEL_VECTOR;
use crate::metal::memory::{frame, pointer};
use core::ops::Range;

const QUEUE_INDEX: u16 = 4;
const PAGES: usize = 16;

/// The queue, before its device has finished its set-up.
pub(super) struct Pending(Queue);

pub struct Input {
    device: Device,
    queue: Queue,
    /// The physical address of the page behind each chain.
    pages: [usize; PAGES],
    /// A page that has come back, and the part of it that is left.
    unread: Option<(usize, Range<usize>)>,
}

impl Pending {
    pub(super) fn new(device: &Device) -> Option<Self> {
        device.transport.route_interrupts(QUEUE_INDEX, CHANNEL_VECTOR)?;
        device.queue(QUEUE_INDEX, PAGES as u16).map(Self)
    }

    pub(super) fn start(self, device: Device) -> Option<Input> {
        let first = frame::allocate_run(PAGES).ok()?;
        let mut input = Input { device, queue: self.0, pages: [0; _], unread: None };
        (0..PAGES).for_each(|page| input.offer(first + page * PAGE_BYTES));
        Some(input)
    }
}

impl Input {
    fn offer(&mut self, page: usize) {
        // SAFETY: the page is this queue's for ever, and is not touched until the device gives it back.
        let chain = unsafe {
            let bytes = core::slice::from_raw_parts(pointer(page), PAGE_BYTES);
            self.queue.push([bytes].into_iter(), Direction::FromDevice)
        };
        if let Some(chain) = chain {
            self.pages[usize::from(chain)] = page;
        }
        self.queue.kick();
    }

    pub fn acknowledge_interrupt(&self) {
        self.device.transport.acknowledge_interrupt();
    }

    /// As `channel::receive`.
    pub fn receive(&mut self, take: &mut dyn FnMut(&[u8]) -> usize) -> Option<usize> {
        let (page, left) = self.unread.take().or_else(|| self.next_page())?;
        // SAFETY: the device has given the page back.
        let bytes = unsafe { core::slice::from_raw_parts(pointer(page), PAGE_BYTES) };
        let taken = take(&bytes[left.clone()]);
        if taken < left.len() {
            self.unread = Some((page, left.start + taken..left.end));
        } else {
            self.offer(page);
        }
        Some(taken)
    }

    fn next_page(&mut self) -> Option<(usize, Range<usize>)> {
        loop {
            if !self.queue.has_used() {
                self.queue.request_interrupt();
            }
            let (chain, bytes) = self.queue.pop()?;
            let page = self.pages[usize::from(chain)];
            if bytes > 0 {
                return Some((page, 0..bytes.min(PAGE_BYTES)));
            }
            self.offer(page);
        }
    }
}
