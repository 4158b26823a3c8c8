//! The socket calls. Most concern one shard, and go through [`Network::with`]. The others are here: those that choose
//! a shard, and those that must keep the replicas of a bound TCP socket alike.

use alloc::{sync::Arc, vec::Vec};
use core::net::SocketAddr;

use unikiln_hal::sync::{AtomicUsize, SpinGuard};
use unikiln_net::{AcceptOrder, Error, Family, Protocol, Ready, Result, Socket as Handle};

use crate::{IS_SHARDED, Kernel, Network, Socket, Stack, State, socket::Replicas};

impl<K: Kernel> Network<K> {
    /// Runs a call that asks about the socket or moves its data. `call` runs under a spin lock.
    #[inline(always)]
    pub fn with<T>(
        &self,
        socket: &Socket,
        call: impl FnOnce(&mut Stack<K>, Handle) -> Result<T>,
    ) -> Result<T> {
        let (shard, handle) = socket.place();
        self.attempt(shard, |state| call(&mut state.stack, handle))
    }

    /// Runs a call that changes the socket itself: setting an option, `shutdown` or `disconnect`.
    #[inline(always)]
    pub fn change(&self, socket: &Socket, call: impl Fn(&mut Stack<K>, Handle) -> Result<()>) -> Result<()> {
        self.if_alone(
            socket,
            #[inline(always)]
            |state| call(&mut state.stack, socket.handle),
        )
        .unwrap_or_else(|replicas| self.with_all(|states| on_replicas(replicas, states, &call)))
    }

    pub fn open(&self, family: Family, protocol: Protocol, watcher: K::Watcher) -> Result<Socket> {
        let shard = if IS_SHARDED && protocol == Protocol::Tcp { self.choose_home() } else { 0 };
        self.with_shard(shard, |state| {
            let handle = state.stack.open(family, protocol)?;
            self.adopt(shard, state, handle, protocol, watcher)
        })
    }

    pub fn bind(&self, socket: &Socket, address: SocketAddr) -> Result<()> {
        if !self.needs_replicas(socket) {
            return self.with(socket, |stack, handle| stack.bind(handle, address));
        }
        let deferred = |stack: &mut Stack<K>, handle| {
            stack.defers_port(handle, address).then(|| stack.bind(handle, address)).transpose()
        };
        if self.with(socket, deferred)?.is_some() {
            return Ok(());
        }
        self.with_all(|states| self.bind_everywhere(socket, states, address))
    }

    pub fn listen(&self, socket: &Socket, backlog: i32) -> Result<()> {
        if !self.needs_replicas(socket) {
            return self.with(socket, |stack, handle| stack.listen(handle, backlog));
        }
        self.with_all(|states| {
            if let Some(address) = states[socket.home].stack.address_to_listen(socket.handle) {
                self.bind_everywhere(socket, states, address)?;
            }
            // What is not bound by now is connected.
            let replicas = socket.replicas().ok_or(Error::Invalid)?;
            on_replicas(replicas, states, &|stack, handle| {
                stack.listen(handle, backlog).map(|()| stack.share_queue(handle, &replicas.order))
            })
        })
    }

    /// The oldest connection of any shard, with its watcher and its peer. `new_watcher` is only called if there is one.
    pub fn accept(
        &self,
        listener: &Socket,
        new_watcher: impl Fn() -> K::Watcher,
    ) -> Result<(Socket, K::Watcher, SocketAddr)> {
        loop {
            let oldest = listener
                .replicas()
                .and_then(|it| it.order.next_shard().map(|shard| (shard, it.handles[shard])));
            let (shard, handle) = oldest.unwrap_or_else(|| listener.place());
            let result = self.attempt(shard, |state| {
                let (handle, peer) = state.stack.accept(handle)?;
                let watcher = new_watcher();
                Ok((self.adopt(shard, state, handle, Protocol::Tcp, watcher.clone())?, watcher, peer))
            });
            // Another CPU may have taken that one, while other shards have more.
            if oldest.is_none() || !matches!(result, Err(Error::WouldBlock)) {
                return result;
            }
        }
    }

    /// A socket with no port gets one that hashes to its shard. A bound one goes to the shard of its flow.
    pub fn connect(&self, socket: &Socket, address: SocketAddr) -> Result<()> {
        self.if_alone(socket, |state| state.stack.connect(socket.handle, address)).unwrap_or_else(
            |replicas| {
                self.with_all(|states| {
                    let (current, handle) = socket.place();
                    let shard = states[current].stack.shard_to_connect(handle, address)?;
                    replicas.current.store(shard);
                    states[shard].stack.connect(replicas.handles[shard], address)
                })
            },
        )
    }

    /// Notifies no watcher.
    #[inline(always)]
    pub fn readiness(&self, socket: &Socket) -> Ready {
        let (shard, handle) = socket.place();
        let mut state = self.shards.get(shard).state.lock();
        let ready = state.stack.readiness(handle);
        self.release_quietly(shard, state);
        ready
    }

    /// Later calls on the socket give `BadSocket`.
    pub fn close(&self, socket: &Socket) {
        let closed = self.if_alone(socket, |state| {
            if state.close(socket.handle) && socket.protocol() == Protocol::Tcp {
                self.add_load(socket.home, -1);
            }
        });
        if let Err(replicas) = closed {
            self.with_all(|states| {
                states.iter_mut().zip(&replicas.handles).for_each(|(state, &it)| _ = state.close(it))
            });
        }
    }

    /// A call that would block notifies no watcher, so its thread cannot miss an event before it begins to wait.
    #[inline(always)]
    fn attempt<T>(&self, shard: usize, action: impl FnOnce(&mut State<K>) -> Result<T>) -> Result<T> {
        let mut state = self.shards.get(shard).state.lock();
        let result = action(&mut state);
        match result {
            Err(Error::WouldBlock) => self.release_quietly(shard, state),
            _ => self.release(shard, state),
        }
        result
    }

    fn needs_replicas(&self, socket: &Socket) -> bool {
        IS_SHARDED && self.shards.len() > 1 && socket.protocol() == Protocol::Tcp
    }

    /// Runs `action` on the socket's home shard, unless it has replicas. It cannot get any while that is locked.
    #[inline(always)]
    fn if_alone<'a, T>(
        &self,
        socket: &'a Socket,
        action: impl FnOnce(&mut State<K>) -> T,
    ) -> core::result::Result<T, &'a Replicas> {
        let mut state = self.shards.get(socket.home).state.lock();
        if let Some(replicas) = socket.replicas() {
            return Err(replicas);
        }
        let result = action(&mut state);
        self.release(socket.home, state);
        Ok(result)
    }

    /// This CPU's shard, unless that has clearly more than its share. So the connections that one thread makes for
    /// others to use do not all meet at one lock, and nearly all ports can be used before one shard's run out.
    fn choose_home(&self) -> usize {
        let loads = self.shards.iter().map(|shard| shard.load.load()).zip(0..);
        let (least, emptiest) = loads.min().unwrap_or_default();
        let own = K::current_cpu();
        if self.shards.get(own).load.load() <= least + least / 8 { own } else { emptiest }
    }

    #[inline(always)]
    fn adopt(
        &self,
        shard: usize,
        state: &mut State<K>,
        handle: Handle,
        protocol: Protocol,
        watcher: K::Watcher,
    ) -> Result<Socket> {
        state.watch(handle, Some(watcher))?;
        self.add_load(shard, (protocol == Protocol::Tcp).into());
        Ok(Socket::new(shard, handle, protocol))
    }

    /// The caller holds the shard's lock.
    #[inline(always)]
    fn add_load(&self, shard: usize, change: i32) {
        if IS_SHARDED {
            let load = &self.shards.get(shard).load;
            load.store(load.load().wrapping_add_signed(change));
        }
    }

    /// Binds the socket in its home shard, and gives it a replica in each other. On failure nothing has changed.
    fn bind_everywhere(
        &self,
        socket: &Socket,
        states: &mut [SpinGuard<'_, State<K>>],
        address: SocketAddr,
    ) -> Result<()> {
        let (current, original) = socket.place();
        // One that has replicas is bound already, so this fails.
        states[current].stack.bind_with_port(original, address)?;
        let mut handles = Vec::with_capacity(states.len());
        let outcome = (0..states.len()).try_for_each(|shard| {
            let handle = match states.get_disjoint_mut([current, shard]) {
                Ok([home, other]) => {
                    let replica = other.stack.replicate(&home.stack, original, address)?;
                    other.watch(replica, home.watchers[original.index()].clone())?;
                    replica
                }
                Err(_) => original,
            };
            handles.push(handle);
            Ok(())
        });
        if outcome.is_ok() {
            let order = Arc::new(AcceptOrder::new(states.len()));
            socket.replicas.set(Replicas {
                handles: handles.into(),
                current: AtomicUsize::new(current),
                order,
            });
            self.add_load(current, -1);
        } else {
            states[current].stack.unbind(original);
            for (shard, handle) in handles.into_iter().enumerate().filter(|&(shard, _)| shard != current) {
                states[shard].close(handle);
            }
        }
        outcome
    }
}

/// The current replica decides the result. The others are idle or listen as it does, so what is valid for it and means
/// anything to them is valid for them too.
fn on_replicas<K: Kernel>(
    replicas: &Replicas,
    states: &mut [SpinGuard<'_, State<K>>],
    call: &dyn Fn(&mut Stack<K>, Handle) -> Result<()>,
) -> Result<()> {
    let current = replicas.current.load();
    call(&mut states[current].stack, replicas.handles[current])?;
    for (shard, &handle) in replicas.handles.iter().enumerate().filter(|&(shard, _)| shard != current) {
        _ = call(&mut states[shard].stack, handle);
    }
    Ok(())
}
