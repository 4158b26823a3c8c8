//! Joining Unix sockets. A connection is complete as soon as it is in its listener's queue.

use super::{Endpoint, Identity, UnixSocket};
use crate::sched::{IN, OUT, WaitQueue};
use crate::{Errno, Result, errno::ensure};
use alloc::boxed::Box;
use unikiln_hal::sync::Shared;

const MAX_BACKLOG: usize = 65_535;

/// Notified when any listener that was full may have changed.
pub static BACKLOG_ROOM: WaitQueue = WaitQueue::new();

impl UnixSocket {
    pub fn pair(kind: u32, owner: Identity) -> Result<[Box<Self>; 2]> {
        let pair = [Self::new(kind)?, Self::new(kind)?];
        for (socket, peer) in pair.iter().zip(pair.iter().rev()) {
            let mut state = socket.end.state.lock();
            (state.peer, state.peer_identity) = (Some(peer.end.clone()), Some(owner));
        }
        Ok(pair)
    }

    pub fn listen(&self, backlog: i32, owner: Identity) -> Result<()> {
        ensure(!self.end.is_datagram(), Errno::EOPNOTSUPP)?;
        let mut state = self.end.state.lock();
        ensure(state.name.is_some() && state.peer.is_none(), Errno::EINVAL)?;
        (state.backlog, state.peer_identity) = (Some((backlog as usize).min(MAX_BACKLOG)), Some(owner));
        BACKLOG_ROOM.notify(IN);
        Ok(())
    }

    /// With no target, a datagram socket forgets its peer. `EAGAIN` while the listener has no room.
    pub fn connect(&self, target: Option<Shared<Endpoint>>, owner: Identity) -> Result<()> {
        ensure(target.as_ref().is_none_or(|target| target.kind == self.end.kind), Errno::EPROTOTYPE)?;
        if self.end.is_datagram() {
            ensure(
                target.as_ref().is_none_or(|it| it.state.lock().takes_datagrams_from(&self.end)),
                Errno::EPERM,
            )?;
            let _old = core::mem::replace(&mut self.end.state.lock().peer, target);
            self.end.watchers.notify(OUT);
            return Ok(());
        }
        let target = target.ok_or(Errno::EINVAL)?;
        ensure(target.state.lock().backlog.is_some(), Errno::ECONNREFUSED)?;
        // Declared before the guards, so that it is dropped after them.
        let server = Self::new(self.end.kind)?;
        let end = server.end.clone();
        end.is_unaccepted.store(true);
        end.passes_identity.store(target.passes_identity.load());

        let mut own = self.end.state.lock();
        ensure(own.backlog.is_none(), Errno::EINVAL)?;
        ensure(own.peer.is_none(), Errno::EISCONN)?;
        let mut listener = target.state.lock_nested();
        let backlog =
            listener.backlog.filter(|_| !listener.has_stopped_reading).ok_or(Errno::ECONNREFUSED)?;
        ensure(listener.unaccepted.len() <= backlog, Errno::EAGAIN)?;
        listener.unaccepted.try_reserve(1)?;
        {
            // Nothing else can reach it yet.
            let mut state = end.state.lock_nested();
            (state.name, state.peer, state.peer_identity) =
                (listener.name.clone(), Some(self.end.clone()), Some(owner));
        }
        (own.peer, own.peer_identity) = (Some(end), listener.peer_identity);
        listener.unaccepted.push_back(server);
        target.watchers.notify(IN);
        self.end.watchers.notify(OUT);
        Ok(())
    }

    pub fn accept(&self) -> Result<Box<Self>> {
        ensure(!self.end.is_datagram(), Errno::EOPNOTSUPP)?;
        let mut state = self.end.state.lock();
        let backlog = state.backlog.ok_or(Errno::EINVAL)?;
        let otherwise = if state.has_stopped_reading { Errno::EINVAL } else { Errno::EAGAIN };
        let accepted = state.unaccepted.pop_front().ok_or(otherwise)?;
        accepted.end.is_unaccepted.store(false);
        if state.unaccepted.len() == backlog {
            BACKLOG_ROOM.notify(IN);
        }
        unikiln_net::trim(&mut state.unaccepted);
        Ok(accepted)
    }
}
