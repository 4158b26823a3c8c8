//! Sending and receiving on Unix sockets.

use super::in_flight::{self, InFlight};
use super::{Endpoint, Identity, Name, State, identity_of};
use crate::file::{Message, OpenFile, buffers::Buffers};
use crate::process::current_thread;
use crate::sched::{IN, OUT};
use crate::{Errno, Result, budget, errno::ensure};
use alloc::{collections::VecDeque, vec::Vec};
use linux_raw_sys::net::MSG_PEEK;
use unikiln_hal::sync::Shared;

/// What a packet counts for besides its bytes, so that small ones fill a queue too.
const PACKET_OVERHEAD: usize = 256;
const MAX_STREAM_PACKET_BYTES: usize = 32 << 10;
/// What Linux reports for data that was sent while neither end asked for credentials.
const NOBODY: Identity = [0, 65_534, 65_534];

/// What travels beside the data, for `Message::ancillary`.
#[derive(Default)]
pub struct Envelope {
    /// For sending to a socket other than the peer.
    pub destination: Option<Shared<Endpoint>>,
    /// Set by receiving.
    pub source: Name,
    pub files: Vec<Shared<OpenFile>>,
    pub sender: Option<Identity>,
}

struct Packet {
    bytes: Vec<u8>,
    source: Name,
    files: Vec<InFlight>,
    sender: Option<Identity>,
}

#[derive(Default)]
pub(super) struct Queue {
    packets: VecDeque<Packet>,
    /// How much of the first has been read.
    consumed: usize,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.packets.is_empty()
    }

    /// In the first `count` packets.
    pub fn unread_bytes(&self, count: usize) -> usize {
        self.packets.iter().take(count).map(|packet| packet.bytes.len()).sum::<usize>() - self.consumed
    }

    pub fn files(&self) -> impl Iterator<Item = &InFlight> {
        self.packets.iter().flat_map(|packet| &packet.files)
    }

    /// Drops `bytes`, which lie in the first `count` packets. Returns what those that have gone counted for.
    fn consume(&mut self, count: usize, bytes: usize) -> usize {
        // Only the last can have files, or be left in part.
        self.packets[count - 1].files = Vec::new();
        self.consumed += bytes;
        let mut load = 0;
        for _ in 0..count {
            if let Some(packet) = self.packets.pop_front_if(|packet| self.consumed >= packet.bytes.len()) {
                self.consumed -= packet.bytes.len();
                load += packet.bytes.len() + PACKET_OVERHEAD;
            }
        }
        unikiln_net::trim(&mut self.packets);
        load
    }
}

impl State {
    /// A datagram socket that is connected hears only its peer.
    pub(super) fn takes_datagrams_from(&self, sender: &Shared<Endpoint>) -> bool {
        self.peer.as_ref().is_none_or(|peer| Shared::ptr_eq(peer, sender))
    }
}

impl Endpoint {
    /// Sends one packet. The files go with the first of a call.
    pub(super) fn send(this: &Shared<Self>, from: &mut Buffers, message: &Message) -> Result {
        let envelope: Option<&Envelope> = message.ancillary.as_ref().and_then(|any| any.downcast_ref());
        let destination = envelope.and_then(|envelope| envelope.destination.clone());
        let (target, source, capacity) = {
            let own = this.state.lock();
            ensure(!own.has_stopped_writing, Errno::EPIPE)?;
            (
                destination.or_else(|| own.peer.clone()).ok_or(Errno::ENOTCONN)?,
                own.name.clone(),
                own.capacities[0],
            )
        };
        ensure(target.kind == this.kind, Errno::EPROTOTYPE)?;
        ensure(this.is_stream() || from.len() <= capacity, Errno::EMSGSIZE)?;
        if this.is_stream() && from.len() == 0 {
            return Ok(0);
        }
        ensure(
            target.load.load() < capacity || target.has_room_or_will_wake(this, capacity)?,
            Errno::EAGAIN,
        )?;
        budget::ensure_room().inspect_err(|_| in_flight::collect_garbage())?;

        let len = if this.is_stream() {
            from.len().min(MAX_STREAM_PACKET_BYTES).min(capacity / 2)
        } else {
            from.len()
        };
        let mut packet = Packet { bytes: budget::zeroed(len)?, source, files: Vec::new(), sender: None };
        from.fetch(0, &mut packet.bytes)?;
        for file in envelope.filter(|_| message.done == 0).map_or(&[][..], |envelope| &envelope.files) {
            budget::push(&mut packet.files, InFlight::new(file)?)?;
        }
        let is_asked =
            this.passes_identity.load() || target.passes_identity.load() || target.is_unaccepted.load();
        let own_identity = || is_asked.then(|| identity_of(&current_thread().process));
        packet.sender = envelope.and_then(|envelope| envelope.sender).or_else(own_identity);
        target.enqueue(this, packet).map(|()| len).inspect_err(|&error| {
            // A datagram socket learns once that its peer has gone.
            if error == Errno::ECONNREFUSED {
                this.state.lock().peer.take_if(|peer| Shared::ptr_eq(peer, &target));
            }
        })
    }

    fn enqueue(&self, sender: &Shared<Self>, packet: Packet) -> Result<()> {
        let mut state = self.state.lock();
        if self.is_datagram() {
            ensure(!state.is_closed, Errno::ECONNREFUSED)?;
            ensure(state.takes_datagrams_from(sender), Errno::EPERM)?;
        }
        ensure(!state.has_stopped_reading, Errno::EPIPE)?;
        state.queue.packets.try_reserve(1)?;
        self.load.store(self.load.load() + packet.bytes.len() + PACKET_OVERHEAD);
        state.queue.packets.push_back(packet);
        drop(state);
        self.watchers.notify(IN);
        Ok(())
    }

    /// Whether `sender` should try to send. If not, it will be notified when that may have changed.
    pub(super) fn has_room_or_will_wake(&self, sender: &Shared<Self>, limit: usize) -> Result<bool> {
        let mut state = self.state.lock();
        if self.load.load() < limit || state.has_stopped_reading {
            return Ok(true);
        }
        if self.is_datagram() && !state.blocked.iter().any(|it| it.as_ptr() == Shared::as_ptr(sender)) {
            state.blocked.retain(|other| other.strong_count() > 0);
            budget::push(&mut state.blocked, Shared::downgrade(sender))?;
        }
        Ok(false)
    }

    pub(super) fn receive(&self, to: &mut Buffers, message: &mut Message) -> Result {
        let state = &mut *self.state.lock();
        let Some(first) = state.queue.packets.front() else {
            let unconnected = if self.is_stream() { Errno::EINVAL } else { Errno::ENOTCONN };
            ensure(self.is_datagram() || state.peer.is_some(), unconnected)?;
            ensure(!core::mem::take(&mut state.was_reset), Errno::ECONNRESET)?;
            return ensure(state.has_stopped_reading || self.is_stream() && to.len() == 0, Errno::EAGAIN)
                .map(|()| 0);
        };
        message.datagram_bytes = (!self.is_stream()).then_some(first.bytes.len());
        let passes_identity = self.passes_identity.load();
        let (mut done, mut skip, mut touched) = (0, state.queue.consumed, 0);
        for packet in
            state.queue.packets.iter().take_while(|it| !passes_identity || it.sender == first.sender)
        {
            let piece = &packet.bytes[core::mem::take(&mut skip)..];
            let piece = &piece[..piece.len().min(to.len() - done)];
            to.store(done, piece)?;
            (done, touched) = (done + piece.len(), touched + 1);
            if !self.is_stream() || done == to.len() || !packet.files.is_empty() {
                break;
            }
        }
        if let Some(out) = message.ancillary.as_mut().and_then(|any| any.downcast_mut::<Envelope>()) {
            let last = &state.queue.packets[touched - 1];
            out.files.try_reserve(last.files.len())?;
            out.files.extend(last.files.iter().map(InFlight::receive));
            (out.source, out.sender) =
                (last.source.clone(), passes_identity.then(|| last.sender.unwrap_or(NOBODY)));
        }
        if message.flags & MSG_PEEK == 0 {
            let freed = state.queue.consume(touched, message.datagram_bytes.unwrap_or(done));
            self.load.store(self.load.load() - freed);
            state.peer.iter().for_each(|peer| peer.watchers.notify(OUT));
            state.wake_blocked();
        }
        Ok(done)
    }
}
