//! The entropy device (section 5.4). It has at most one request at a time, and raises no interrupt that is heard.

use super::Device;
use super::queue::{Direction, Queue};
use alloc::boxed::Box;

const DEVICE_ID: u32 = 4;
const ANSWER_BYTES: usize = 32;

pub struct EntropyDevice {
    queue: Queue,
    /// It is never freed, since the device may hold it.
    answer: &'static mut [u8; ANSWER_BYTES],
}

impl EntropyDevice {
    pub fn open() -> Option<Self> {
        let device = Device::claim(DEVICE_ID, 0)?;
        // The buffer may straddle two pages.
        let queue = device.queue(0, 2)?;
        device.finish();
        Some(Self { queue, answer: Box::leak(Box::new([0; _])) })
    }

    /// Does nothing while an earlier request's answer has not been taken.
    pub fn request(&mut self) {
        if self.queue.outstanding() == 0 {
            // SAFETY: the buffer stays in place for ever, and only `take_answer` touches it, once it is back.
            unsafe { self.queue.push([&self.answer[..]].into_iter(), Direction::FromDevice) };
            self.queue.kick();
        }
    }

    pub fn has_answered(&self) -> bool {
        self.queue.has_used()
    }

    /// The device may give fewer bytes than were asked for. The rest are then zero.
    pub fn take_answer(&mut self) -> Option<[u8; ANSWER_BYTES]> {
        self.queue.pop().map(|_| core::mem::take(self.answer))
    }
}
