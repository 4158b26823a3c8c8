//! The agent's line to the host, as one stream of bytes each way. Only the agent has it open, and it has no name.

use super::{Kind, Message, Object, OpenFile, buffers::Buffers};
use crate::sched::{Events, IN, OUT, WaitQueue, events_if};
use crate::{Errno, Outcome, PROCESSES};
use unikiln_abi::record::{self, HEADER_BYTES};
use unikiln_hal::{PAGE_BYTES, channel, console};

static WATCHERS: WaitQueue = WaitQueue::new();

pub struct Channel;

/// Whoever takes interrupts calls this.
#[inline]
pub fn handle_interrupt() {
    if PROCESSES && channel::take_interrupt() {
        WATCHERS.notify(IN);
    }
}

impl Object for Channel {
    fn kind(&self) -> Kind {
        Kind::Anonymous("[channel]")
    }

    fn read(&self, _: &OpenFile, to: &mut Buffers, _: &mut Message) -> Outcome {
        let mut stored = Ok(());
        let taken = channel::receive(&mut |bytes| {
            let piece = &bytes[..bytes.len().min(to.len())];
            stored = to.store(0, piece);
            stored.map_or(0, |()| piece.len())
        });
        stored?;
        Ok(taken.ok_or(Errno::EAGAIN)?)
    }

    fn write(&self, _: &OpenFile, from: &mut Buffers, _: &Message) -> Outcome {
        let mut piece = alloc::vec![0; from.len().min(PAGE_BYTES - HEADER_BYTES)];
        from.fetch(0, &mut piece)?;
        console::send(record::Kind::Channel, &piece);
        Ok(piece.len())
    }

    fn readiness(&self) -> Events {
        OUT | events_if(channel::receive(&mut |_| 0).is_some(), IN)
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        Some(&WATCHERS)
    }
}
