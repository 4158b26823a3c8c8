//! Where one datagram ends, if not with its `send`. `UDP_SEGMENT` cuts a send into several datagrams, and
//! `MSG_MORE` or `UDP_CORK` joins several sends into one (udp(7)).
//!
//! The program's data is copied whole before any of it is queued, so a call that faults can simply be made again.

use alloc::boxed::Box;
use core::net::SocketAddr;

use super::{
    datagram::{MAX_PAYLOAD, Overrides},
    datagram_options::DatagramOption,
    transfer::Copied,
};
use crate::{Device, Error, MessageFlags, Result, Stack, memory::Claim, packet::Packet, table::Kind};

/// Linux's `UDP_MAX_SEGMENTS`.
const MAX_SEGMENTS: usize = 64;

type Copier<'a> = &'a mut dyn FnMut(usize, &mut [u8]) -> Copied;

/// The start of a datagram, which is charged to the budget. Its first send has decided where it goes.
pub struct Held {
    pub bytes: Packet,
    to: Option<SocketAddr>,
    overrides: Overrides,
}

fn copier_of(bytes: &[u8]) -> impl FnMut(usize, &mut [u8]) -> Copied {
    |at, piece| {
        piece.copy_from_slice(&bytes[at..][..piece.len()]);
        Ok(())
    }
}

impl<D: Device> Stack<D> {
    #[inline(never)]
    pub(super) fn send_datagrams(
        &mut self,
        index: u32,
        len: usize,
        to: Option<SocketAddr>,
        flags: MessageFlags,
        copy: Copier,
    ) -> Result<usize> {
        let Kind::Udp(udp) = &mut self.table[index].kind else { return Err(Error::NotSupported) };
        let overrides = core::mem::take(&mut udp.overrides);
        if !udp.protocol.has_ports() {
            return self.send_datagram(index, len, to, overrides, copy);
        }
        let has_more = flags.contains(MessageFlags::MORE) || udp.options.is_on(DatagramOption::Cork);
        if !has_more && udp.held.is_none() {
            return self.send_segments(index, len, to, overrides, copy);
        }
        // The last part must not be added by a call that then has to be made again.
        if !has_more && !self.link.has_room() {
            return Err(self.wait_for_outbox(index));
        }
        self.hold(index, len, to, overrides, copy)?;
        if has_more { Ok(len) } else { self.send_held(index).map(|()| len) }
    }

    #[cold]
    fn hold(
        &mut self,
        index: u32,
        len: usize,
        to: Option<SocketAddr>,
        overrides: Overrides,
        copy: Copier,
    ) -> Result<()> {
        let Kind::Udp(udp) = &mut self.table[index].kind else { return Err(Error::NotSupported) };
        let (start, to, overrides) =
            udp.held.as_ref().map_or((&[][..], to, overrides), |it| (it.bytes.bytes(), it.to, it.overrides));
        let total = start.len() + len;
        if to.is_none() && udp.flow.is_none() {
            return Err(Error::DestinationRequired);
        }
        if total > MAX_PAYLOAD {
            udp.held.take().into_iter().for_each(|held| self.memory.release(held.bytes));
            return Err(Error::MessageTooLong);
        }
        let room = self.memory.allows(Claim::FirstSend, total).then(|| Packet::try_zeroed(total));
        let mut bytes = room.flatten().ok_or(Error::NoBuffers)?;
        let (old, new) = bytes.bytes_mut().split_at_mut(start.len());
        old.copy_from_slice(start);
        copy(0, new)?;
        self.memory.charge(&bytes);
        udp.held
            .replace(Box::new(Held { bytes, to, overrides }))
            .into_iter()
            .for_each(|old| self.memory.release(old.bytes));
        Ok(())
    }

    #[cold]
    pub(super) fn send_held(&mut self, index: u32) -> Result<()> {
        let Kind::Udp(udp) = &mut self.table[index].kind else { return Ok(()) };
        let Some(Held { bytes, to, overrides }) = udp.held.take().map(|held| *held) else { return Ok(()) };
        let overrides = Overrides { cannot_wait: true, ..overrides };
        let sent = self.send_segments(index, bytes.len(), to, overrides, &mut copier_of(bytes.bytes()));
        self.memory.release(bytes);
        sent.map(drop)
    }

    fn send_segments(
        &mut self,
        index: u32,
        len: usize,
        to: Option<SocketAddr>,
        mut overrides: Overrides,
        copy: Copier,
    ) -> Result<usize> {
        let Kind::Udp(udp) = &self.table[index].kind else { return Err(Error::NotSupported) };
        let size =
            usize::from(overrides.segment_bytes.unwrap_or(udp.options.get(DatagramOption::SegmentBytes)));
        if size == 0 || len <= size || len > MAX_PAYLOAD {
            return self.send_datagram(index, len, to, overrides, copy);
        }
        if len > size * MAX_SEGMENTS {
            return Err(Error::Invalid);
        }
        let mut whole = Packet::try_zeroed(len).ok_or(Error::NoBuffers)?;
        copy(0, whole.bytes_mut())?;
        for (number, segment) in whole.bytes().chunks(size).enumerate() {
            match self.send_datagram(index, segment.len(), to, overrides, &mut copier_of(segment)) {
                Err(error) if number == 0 => return Err(error),
                // Once the first has gone, a later one that fails is lost on the way.
                _ => overrides.cannot_wait = true,
            }
        }
        Ok(len)
    }
}
