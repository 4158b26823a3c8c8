//! A connection as the program sees it: reading, writing, closing and readiness, as on Linux.

use super::{Connection, Context, State};
use crate::{
    COPY_BREAK, Error, Fault, MessageFlags, Ready, Result, Shutdown, SocketOption, memory::SMALL_CHUNK,
    time::NEVER,
};

impl Connection {
    #[inline(always)]
    pub fn send(
        &mut self,
        len: usize,
        flags: MessageFlags,
        cx: &mut Context,
        copy: impl FnMut(usize, &mut [u8]) -> core::result::Result<(), Fault>,
    ) -> Result<usize> {
        if !self.may_write() {
            let otherwise = if self.is_opening() { Error::WouldBlock } else { Error::BrokenPipe };
            return Err(self.error.take().unwrap_or(otherwise));
        }
        let before = self.sending.len();
        let outcome = self.sending.push(len.min(self.room(cx)), cx.memory, copy);
        let count = (self.sending.len() - before) as usize;
        self.wants_room |= count < len && outcome.is_ok();
        if count == 0 && len > 0 {
            return Err(outcome.map_or_else(Error::from, |()| Error::WouldBlock));
        }
        if flags.contains(MessageFlags::OOB) && count > 0 {
            (self.urgent_out, self.must_push) = (Some(self.unacked + self.sending.len()), true);
        }
        self.expects_more = flags.contains(MessageFlags::MORE);
        self.wants_output = true;
        Ok(count)
    }

    /// Queues what it can of `bytes` with no copy. A few bytes are better copied, and are left.
    #[inline(always)]
    pub fn lend(&mut self, bytes: &'static [u8], cx: &mut Context) -> usize {
        let (before, len) = (self.sending.len(), bytes.len().min(self.room(cx)));
        if self.may_write() && len > COPY_BREAK {
            self.sending.lend(&bytes[..len], cx.memory);
            (self.expects_more, self.wants_output) = (false, true);
        }
        (self.sending.len() - before) as usize
    }

    #[inline(always)]
    fn room(&self, cx: &Context) -> usize {
        if self.unsent_reaches_limit(cx, 1) {
            0
        } else {
            self.send_buffer(cx.options).saturating_sub(self.sending.len()) as usize
        }
    }

    /// Whether what is unsent, times `factor`, has reached `TCP_NOTSENT_LOWAT`.
    #[inline(always)]
    fn unsent_reaches_limit(&self, cx: &Context, factor: u32) -> bool {
        let limit = cx.options.amount(SocketOption::UnsentLowWater);
        limit != 0 && self.unsent() * factor >= limit
    }

    /// Whether `SO_RCVLOWAT`, or `len` if that is less, has come.
    #[inline(always)]
    fn has_enough(&self, len: usize, cx: &Context) -> bool {
        let (queued, low_water) = (self.received.len(), cx.options.amount(SocketOption::ReceiveLowWater));
        // With the window shut, no more would ever come.
        queued >= low_water || queued > 0 && (queued as usize >= len || self.window() < self.mss)
    }

    #[inline(always)]
    pub fn recv(
        &mut self,
        mut len: usize,
        flags: MessageFlags,
        cx: &mut Context,
        mut copy: impl FnMut(usize, &[u8]) -> core::result::Result<(), Fault>,
    ) -> Result<usize> {
        if flags.intersects(MessageFlags::OOB | MessageFlags::ERRQUEUE) {
            let is_urgent = flags.contains(MessageFlags::OOB);
            return if is_urgent {
                self.recv_urgent(len, flags, cx, &mut copy)
            } else {
                Err(Error::WouldBlock)
            };
        }
        if self.urgent_in.is_some() {
            len = self.read_up_to_mark(len, cx);
        }
        if self.received.is_empty() {
            return match self.error.take_if(|_| !self.has_peer_finished) {
                Some(error) => Err(error),
                None if self.is_at_end() => Ok(0),
                None => Err(Error::WouldBlock),
            };
        }
        if !self.has_enough(len, cx) && !flags.contains(MessageFlags::DONTWAIT) && !self.is_at_end() {
            return Err(Error::WouldBlock);
        }
        let count = self.received.peek(len, copy)?;
        if !flags.contains(MessageFlags::PEEK) {
            self.received.consume(count, cx.memory);
            self.tune_receive_buffer(count as u32, cx);
            self.announce_room(count as u32, cx);
        }
        Ok(count)
    }

    pub fn unread_bytes(&self) -> usize {
        self.received.len() as usize
    }

    pub fn unacknowledged_bytes(&self) -> usize {
        self.sending.len() as usize + usize::from(self.has_fin())
    }

    /// No more data will come than is queued.
    pub(super) fn is_at_end(&self) -> bool {
        self.has_peer_finished || self.is_read_closed || self.state == State::Closed
    }

    /// A third of the buffer must be free, so that a woken writer has something worth doing.
    #[inline(always)]
    pub(super) fn has_room(&self, cx: &Context) -> bool {
        self.sending.len() <= self.send_buffer(cx.options) / 3 * 2
            && !self.unsent_reaches_limit(cx, 2)
            && cx.memory.allows(self.sending.claim(), SMALL_CHUNK)
    }

    /// Also notes that an unwritable socket is owed an event.
    #[inline(always)]
    pub fn readiness(&mut self, cx: &Context) -> Ready {
        // An open connection has no error, and has not been shut down for writing.
        let is_plain = self.state == State::Established && !self.is_read_closed && self.urgent_in.is_none();
        if is_plain && self.sending.is_empty() && cx.memory.allows(self.sending.claim(), SMALL_CHUNK) {
            return if self.has_enough(usize::MAX, cx) { Ready::IN | Ready::OUT } else { Ready::OUT };
        }
        self.any_readiness(cx)
    }

    #[inline(never)]
    fn any_readiness(&mut self, cx: &Context) -> Ready {
        let mut ready = Ready::empty();
        if self.is_opening() {
            return ready;
        }
        ready.set(Ready::IN, self.has_enough(usize::MAX, cx) || self.is_at_end());
        ready.set(Ready::OUT, !self.may_write() || self.has_room(cx));
        ready.set(Ready::ERR, self.error.is_some());
        ready.set(Ready::RDHUP, self.is_at_end());
        ready.set(Ready::HUP, self.is_at_end() && !self.may_write());
        if self.urgent_in.is_some() {
            self.adjust_for_urgent(&mut ready, cx.options);
        }
        self.wants_room |= !ready.contains(Ready::OUT);
        ready
    }

    /// Lets what is queued go out, even as a short segment. Returns whether there is any.
    #[inline(always)]
    pub fn push(&mut self) -> bool {
        let has_unsent = self.sending.len() > self.flight();
        if has_unsent {
            (self.must_push, self.wants_output) = (true, true);
        }
        has_unsent
    }

    pub fn stop_delaying_acks(&mut self) {
        self.ack_delay = 0;
        if self.ack_at != NEVER {
            self.ack_now();
        }
    }

    pub fn shutdown(&mut self, how: Shutdown) {
        if how != Shutdown::Write {
            self.is_read_closed = true;
            self.events |= Ready::IN | Ready::RDHUP;
        }
        if how != Shutdown::Read && self.may_write() {
            self.state = if self.has_peer_finished { State::LastAck } else { State::FinWait1 };
            self.wants_output = true;
            self.events |= Ready::OUT;
        }
        if self.is_at_end() && !self.may_write() {
            self.events |= Ready::HUP;
        }
    }

    /// The program is done with the socket.
    pub fn close(&mut self, cx: &mut Context) {
        // Data that was never read is lost, and the peer must know (RFC 2525, 2.17).
        if self.is_opening() || !self.received.is_empty() || cx.options.get(SocketOption::Linger) == 0 {
            return self.abandon(cx);
        }
        (self.is_orphan, self.wants_room) = (true, false);
        self.shutdown(Shutdown::Both);
    }

    /// Closes with a reset. What the program wrote before has its one chance to leave first, as it would have
    /// had if writes were sent at once.
    pub fn abandon(&mut self, cx: &mut Context) {
        (self.is_orphan, self.is_read_closed, self.wants_room) = (true, true, false);
        self.discard_unread(cx);
        if self.state == State::SynSent {
            self.end(None, cx.memory);
        } else if !self.is_over() {
            (self.owes_reset, self.wants_output, self.must_push) = (true, true, true);
        }
    }

    pub fn discard_unread(&mut self, cx: &mut Context) {
        self.urgent_in = None;
        self.received.consume(self.unread_bytes(), cx.memory);
    }
}
