//! The front end of a ring of requests and responses, as in Xen's `io/ring.h`.

use crate::metal::memory::mmio::Mmio;
use core::sync::atomic::{Ordering, fence};

const REQUESTS_PRODUCED: usize = 0;
const REQUEST_EVENT: usize = 4;
const RESPONSES_PRODUCED: usize = 8;
const RESPONSE_EVENT: usize = 12;
const FIRST_SLOT: usize = 64;

/// A slot is `WORDS` of 32 bits.
pub struct Ring<const WORDS: usize> {
    page: Mmio,
    pushed: u32,
    popped: u32,
}

impl<const WORDS: usize> Ring<WORDS> {
    /// The power of two that fits in a page.
    const SLOTS: u32 = 1 << ((crate::PAGE_BYTES - FIRST_SLOT) / (4 * WORDS)).ilog2();

    pub fn new(page: Mmio) -> Self {
        page.write(REQUEST_EVENT, 1_u32);
        Self { page, pushed: 0, popped: 0 }
    }

    /// The caller keeps fewer outstanding than there are slots.
    pub fn push(&mut self, request: [u32; WORDS]) {
        for (index, word) in request.into_iter().enumerate() {
            self.page.write(Self::slot(self.pushed) + 4 * index, word);
        }
        self.pushed = self.pushed.wrapping_add(1);
    }

    /// Shows the back end what was pushed, and returns whether it wants an event for that.
    pub fn publish(&mut self) -> bool {
        let added = self.pushed.wrapping_sub(self.page.read(REQUESTS_PRODUCED));
        fence(Ordering::Release);
        self.page.write(REQUESTS_PRODUCED, self.pushed);
        fence(Ordering::SeqCst);
        self.pushed.wrapping_sub(self.page.read(REQUEST_EVENT)) < added
    }

    pub fn has_response(&self) -> bool {
        self.page.read::<u32>(RESPONSES_PRODUCED) != self.popped
    }

    pub fn pop(&mut self) -> Option<[u32; WORDS]> {
        self.has_response().then(|| {
            fence(Ordering::Acquire);
            let at = Self::slot(self.popped);
            self.popped = self.popped.wrapping_add(1);
            core::array::from_fn(|index| self.page.read(at + 4 * index))
        })
    }

    /// Asks for one event, on the next response. Check `has_response` afterwards.
    pub fn request_event(&mut self) {
        self.page.write(RESPONSE_EVENT, self.popped.wrapping_add(1));
        fence(Ordering::SeqCst);
    }

    fn slot(count: u32) -> usize {
        FIRST_SLOT + (count % Self::SLOTS) as usize * 4 * WORDS
    }
}
