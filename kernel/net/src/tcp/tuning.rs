//! Socket buffers that grow with the path, unless the program has chosen their size. A connection can have no more in
//! flight than the smaller of the two ends' buffers, so fixed ones would cap its speed at a buffer for each round trip.

use super::{Connection, Context};
use crate::{SocketOption, options::Options};

// Linux's long-standing `tcp_wmem` and `tcp_rmem`.
const MAX_SEND_BUFFER: u32 = 4 << 20;
const MAX_RECEIVE_BUFFER: u32 = 6 << 20;
/// The window that we give now serves a sender that will have doubled its rate twice, in slow start.
const RECEIVE_HEADROOM: u32 = 4;

#[derive(Default)]
pub struct Tuning {
    /// What the buffers have grown to, or 0.
    pub send: u32,
    pub receive: u32,
    /// What the program has read since `read_since`.
    read: u32,
    read_since: u64,
}

impl Connection {
    #[inline(always)]
    pub fn send_buffer(&self, options: &Options) -> u32 {
        options.amount(SocketOption::SendBuffer).max(self.tuning.send)
    }

    #[inline(always)]
    pub fn receive_buffer(&self, options: &Options) -> u32 {
        options.amount(SocketOption::ReceiveBuffer).max(self.tuning.receive)
    }

    /// Holds what is in flight and as much again, so that a loss does not leave the sender with nothing new.
    pub(super) fn tune_send_buffer(&mut self, cx: &Context) {
        if !self.is_local && !cx.options.is_on(SocketOption::HasFixedSendBuffer) {
            let wanted = 2 * self.congestion.window.min(self.max_peer_window);
            self.tuning.send =
                self.tuning.send.max(wanted.min(MAX_SEND_BUFFER).min(cx.memory.largest_buffer()));
        }
    }

    /// Follows what the program reads in a round trip, so that one that does not keep up gets no larger buffer.
    #[inline(always)]
    pub(super) fn tune_receive_buffer(&mut self, count: u32, cx: &Context) {
        self.tuning.read += count;
        if self.tuning.read > self.receive_buffer(cx.options) / RECEIVE_HEADROOM {
            self.review_receive_buffer(cx);
        }
    }

    #[cold]
    fn review_receive_buffer(&mut self, cx: &Context) {
        let (elapsed, round_trip) = (cx.now - self.tuning.read_since, self.rtt.smoothed);
        if !self.is_local && !cx.options.is_on(SocketOption::HasFixedReceiveBuffer) {
            let each_round_trip =
                u64::from(self.tuning.read) * (round_trip >> 10) / (elapsed.max(round_trip) >> 10).max(1);
            let wanted = (each_round_trip as u32).saturating_mul(RECEIVE_HEADROOM);
            self.tuning.receive =
                self.tuning.receive.max(wanted.min(MAX_RECEIVE_BUFFER).min(cx.memory.largest_buffer()));
        }
        if elapsed >= round_trip || self.tuning.read > MAX_RECEIVE_BUFFER {
            (self.tuning.read, self.tuning.read_since) = (0, cx.now);
        }
    }
}
