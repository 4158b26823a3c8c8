//! Urgent data, as Linux has it (RFC 6093). The urgent pointer follows the one urgent byte. That byte stays in the
//! receive queue: `MSG_OOB` looks at it there, and a plain read stops before it and then skips it.

use super::{Connection, Context, Header, Seq, segment::Flags};
use crate::{Error, MessageFlags, Ready, Result, SocketOption, calls::Copied, options::Options};

#[derive(Clone, Copy)]
pub struct Mark {
    /// Where the urgent byte is. It may not have arrived yet.
    at: Seq,
    is_taken: bool,
}

impl Connection {
    /// How many bytes of the stream come before the urgent one.
    pub fn urgent_offset(&self) -> Option<u32> {
        self.urgent_in.map(|mark| mark.at - self.read_position())
    }

    fn read_position(&self) -> Seq {
        Seq(self.received.next.0.wrapping_sub(self.received.len() + u32::from(self.has_peer_finished)))
    }

    /// What a plain read could give now.
    pub fn readable_bytes(&self, options: &Options) -> usize {
        let before = self.urgent_offset().filter(|_| !options.is_on(SocketOption::UrgentInline));
        self.received.len().min(before.unwrap_or(u32::MAX)) as usize
    }

    #[cold]
    pub(super) fn receive_urgent_pointer(&mut self, header: &Header) {
        let at = (header.seq + header.urgent.into()).previous();
        if header.urgent != 0 && at >= self.received.next && self.urgent_in.is_none_or(|mark| at > mark.at) {
            self.urgent_in = Some(Mark { at, is_taken: false });
        }
        if self.urgent_in.is_some() {
            self.events |= Ready::PRI;
        }
    }

    #[cold]
    pub(super) fn add_urgent_pointer(&self, header: &mut Header, end: Seq) {
        if end > header.seq {
            header.flags |= Flags::URG;
            header.urgent = (end - header.seq).try_into().unwrap_or(u16::MAX);
        }
    }

    #[cold]
    pub(super) fn adjust_for_urgent(&self, ready: &mut Ready, options: &Options) {
        let has_arrived = self.urgent_offset().is_some_and(|offset| offset < self.received.len());
        ready.set(Ready::PRI, has_arrived && self.urgent_in.is_some_and(|mark| !mark.is_taken));
        if has_arrived
            && self.received.len() == 1
            && !options.is_on(SocketOption::UrgentInline)
            && !self.is_at_end()
        {
            ready.remove(Ready::IN);
        }
    }

    /// `MSG_OOB`.
    #[cold]
    pub(super) fn recv_urgent(
        &mut self,
        len: usize,
        flags: MessageFlags,
        cx: &Context,
        copy: &mut dyn FnMut(usize, &[u8]) -> Copied,
    ) -> Result<usize> {
        let offset = self.urgent_offset().filter(|_| !cx.options.is_on(SocketOption::UrgentInline));
        let (Some(offset), Some(mark @ Mark { is_taken: false, .. })) = (offset, &mut self.urgent_in) else {
            return Err(Error::Invalid);
        };
        let byte = self.received.byte_at(offset as usize).ok_or(Error::WouldBlock)?;
        copy(0, &[byte][..len.min(1)])?;
        mark.is_taken = !flags.contains(MessageFlags::PEEK);
        Ok(len.min(1))
    }

    /// Returns how much of `len` a plain read may take, after passing the urgent byte if that is next.
    #[cold]
    pub(super) fn read_up_to_mark(&mut self, len: usize, cx: &mut Context) -> usize {
        match self.urgent_offset() {
            Some(0) if !self.received.is_empty() => {
                if !cx.options.is_on(SocketOption::UrgentInline) {
                    self.received.consume(1, cx.memory);
                }
                self.urgent_in = None;
                len
            }
            offset => offset.map_or(len, |offset| len.min(offset as usize)),
        }
    }
}
