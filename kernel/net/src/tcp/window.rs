//! What we tell the peer about our receiving: the acknowledgement and the window.
//!
//! Data up to `window_end` is accepted as far as memory allows, even if rounding to the window scale has made a
//! later window look a little smaller (RFC 7323, 2.4).

use super::{
    Connection, Context, Header, Seq,
    handshake::RECEIVE_SCALE,
    segment::{Flags, Timestamp},
};
use crate::{
    memory::Claim,
    time::{MILLISECOND, NEVER},
};

/// With less of the budget than this left, windows close.
const PRESSURE_MARGIN: usize = 64 << 10;
/// The window of an empty queue under memory pressure: about one buffer.
const PRESSURE_WINDOW: u32 = 1536;
/// A peer with this much window left needs no segment just to hear of more.
const AMPLE_WINDOW: u32 = 32 << 10;

pub fn timestamp_at(now: u64, offset: u32) -> u32 {
    ((now / MILLISECOND) as u32).wrapping_add(offset)
}

impl Connection {
    /// RCV.WND: what the peer has been promised.
    pub(super) fn window(&self) -> u32 {
        self.window_end.offset_from(self.received.next).max(0) as u32
    }

    /// What we could promise now.
    #[inline(always)]
    pub(super) fn free_space(&self, cx: &Context) -> u32 {
        if !cx.memory.allows(Claim::Bulk, PRESSURE_MARGIN) {
            return if self.received.is_empty() { PRESSURE_WINDOW } else { 0 };
        }
        let limit = self.receive_buffer(cx.options);
        let free = limit.saturating_sub(self.received.len());
        // Avoids the silly window syndrome (RFC 1122, 4.2.3.3).
        if free < self.mss.min(limit / 2) { 0 } else { free }
    }

    /// Tells the peer of the room that reading `count` bytes has made, if there is much or the peer has little.
    #[inline(always)]
    pub(super) fn announce_room(&mut self, count: u32, cx: &Context) {
        self.unannounced = self.unannounced.saturating_add(count);
        let window = self.window();
        let is_news =
            self.unannounced >= 2 * AMPLE_WINDOW || window < AMPLE_WINDOW && self.free_space(cx) > 2 * window;
        if is_news && !self.has_peer_finished && !self.is_over() {
            self.ack_now();
        }
    }

    pub(super) fn receive_scale(&self) -> u8 {
        self.send_scale.map_or(0, |_| RECEIVE_SCALE)
    }

    #[inline(always)]
    pub(super) fn header(&self, flags: Flags, seq: Seq, cx: &Context) -> Header {
        let window = self.free_space(cx).max(self.window()) >> self.receive_scale();
        let timestamp =
            Timestamp { value: timestamp_at(cx.now, self.timestamp_offset), echo: self.peer_timestamp };
        Header {
            window: window.min(u16::MAX.into()) as u16,
            timestamp: self.has_timestamps.then_some(timestamp),
            ..Header::new(&self.flow, flags, seq, self.received.next)
        }
    }

    /// A segment with our acknowledgement and a window of this many bytes has left.
    #[inline(always)]
    pub(super) fn note_ack_sent(&mut self, window: u32) {
        self.window_end = self.window_end.max(self.received.next + window);
        (self.last_ack_sent, self.acks_owed, self.ack_at, self.unannounced) =
            (self.received.next, 0, NEVER, 0);
    }
}
