//! Where a socket lives, and who is told of its events.

use alloc::{boxed::Box, sync::Arc};

use unikiln_hal::sync::{AtomicUsize, Once};
use unikiln_net::{AcceptOrder, Error, Protocol, Result, Socket as Handle};

use crate::{IS_SHARDED, Kernel, State};

/// A socket. Its owner must call [`crate::Network::close`].
pub struct Socket {
    /// The shard in which it was made, and its handle there.
    pub(crate) home: usize,
    pub(crate) handle: Handle,
    protocol: Protocol,
    /// Set when a TCP socket is bound, under the locks of all shards.
    pub(crate) replicas: Once<Replicas>,
}

pub(crate) struct Replicas {
    /// By shard.
    pub handles: Box<[Handle]>,
    /// The one that stands for the socket. It changes with `connect`, under the locks of all shards.
    pub current: AtomicUsize,
    pub order: Arc<AcceptOrder>,
}

impl Socket {
    pub(crate) fn new(home: usize, handle: Handle, protocol: Protocol) -> Self {
        Self { home, handle, protocol, replicas: Once::new() }
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    #[inline(always)]
    pub(crate) fn replicas(&self) -> Option<&Replicas> {
        if IS_SHARDED { self.replicas.get() } else { None }
    }

    /// A call that races with `connect` may get the idle replica, and so takes effect before it.
    #[inline(always)]
    pub(crate) fn place(&self) -> (usize, Handle) {
        self.replicas().map_or((self.home, self.handle), |replicas| {
            let shard = replicas.current.load();
            (shard, replicas.handles[shard])
        })
    }
}

impl<K: Kernel> State<K> {
    /// Closes the socket if there is no memory for that.
    #[inline]
    pub fn watch(&mut self, handle: Handle, watcher: Option<K::Watcher>) -> Result<()> {
        if let Some(missing) = (handle.index() + 1).checked_sub(self.watchers.len()) {
            self.watchers
                .try_reserve(missing)
                .map_err(|_| Error::NoBuffers)
                .inspect_err(|_| self.stack.close(handle))?;
            self.watchers.resize(handle.index() + 1, None);
        }
        self.watchers[handle.index()] = watcher;
        Ok(())
    }

    /// Returns whether it was open.
    pub fn close(&mut self, handle: Handle) -> bool {
        let is_open = self.stack.protocol(handle).is_ok();
        if is_open {
            self.stack.close(handle);
            self.watchers[handle.index()] = None;
        }
        is_open
    }

    #[inline(always)]
    pub fn deliver_events(&mut self) {
        while let Some(event) = self.stack.next_event() {
            if let Some(Some(watcher)) = self.watchers.get(event.socket.index()) {
                K::notify(watcher, event.ready);
            }
        }
    }

    /// Follows the stack's table when that has shrunk.
    #[cold]
    pub fn trim_watchers(&mut self) {
        self.watchers.truncate(self.stack.slot_count());
        unikiln_net::trim_vec(&mut self.watchers);
    }
}
