//! One direction of the console's or the store's shared page. Both wait by polling, which needs no timer.

use super::hypercall;
use crate::metal::memory::mmio::Mmio;
use core::sync::atomic::{Ordering, fence};

#[derive(Clone, Copy)]
pub struct ByteRing {
    pub page: Mmio,
    pub port: u32,
    pub data_at: usize,
    pub bytes: u32,
    /// The producer's count follows the consumer's.
    pub consumed_at: usize,
}

impl ByteRing {
    pub fn write(&self, bytes: &[u8]) {
        for &byte in bytes {
            self.wait(|held| held < self.bytes);
            let produced: u32 = self.page.read(self.consumed_at + 4);
            self.page.write(self.data_at + (produced % self.bytes) as usize, byte);
            fence(Ordering::Release);
            self.page.write(self.consumed_at + 4, produced.wrapping_add(1));
        }
        hypercall::notify(self.port);
    }

    #[cfg(feature = "network")]
    pub fn read(&self, bytes: &mut [u8]) {
        for byte in bytes {
            self.wait(|held| held > 0);
            let consumed: u32 = self.page.read(self.consumed_at);
            *byte = self.page.read(self.data_at + (consumed % self.bytes) as usize);
            fence(Ordering::Release);
            self.page.write(self.consumed_at, consumed.wrapping_add(1));
        }
    }

    pub fn held(&self) -> u32 {
        self.page.read::<u32>(self.consumed_at + 4).wrapping_sub(self.page.read(self.consumed_at))
    }

    pub fn wait(&self, is_ready: impl Fn(u32) -> bool) {
        if !is_ready(self.held()) {
            hypercall::notify(self.port);
            while !is_ready(self.held()) {
                hypercall::give_way();
            }
        }
        fence(Ordering::Acquire);
    }
}
