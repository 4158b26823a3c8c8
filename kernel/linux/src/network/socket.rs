//! Internet and netlink sockets as files. Their state is in a shard of the network, under its lock.

use super::{NETWORK, Stack, Timeouts};
use crate::file::{Kind, Message, Object, OpenFile, Timeout, buffers::Buffers};
use crate::sched::{Events, WaitQueue};
use crate::{Errno, Outcome, Result, budget::ensure_room};
use alloc::{boxed::Box, vec::Vec};
use core::net::SocketAddr;
use linux_raw_sys::general::{O_NONBLOCK, POLLIN, POLLOUT};
use unikiln_hal::{sync::Shared, time};
use unikiln_net::{Family, Fault, MessageFlags, Overrides, Protocol, Ready, Socket as Handle, SocketOption};

pub struct InternetSocket {
    socket: unikiln_shards::Socket,
    /// Its shard holds them too.
    watchers: Shared<WaitQueue>,
    pub timeouts: Timeouts,
}

/// The control messages of a datagram, for `Message::ancillary`.
#[derive(Default)]
pub struct Ancillary {
    pub to_send: Overrides,
    /// The level, kind and data of each.
    pub received: Vec<(u32, u32, Vec<u8>)>,
}

/// Adds `POLLRDNORM` and `POLLWRNORM`, which lie six bits above their plain kinds.
#[inline(always)]
pub(super) fn events(ready: Ready) -> Events {
    ready.bits() | (ready.bits() & (POLLIN | POLLOUT)) << 6
}

impl InternetSocket {
    pub fn open(family: Family, protocol: Protocol) -> Result<Box<Self>> {
        ensure_room()?;
        let watchers = Shared::<WaitQueue>::default();
        let socket = NETWORK.open(family, protocol, watchers.clone())?;
        Ok(Box::new(Self { socket, watchers, timeouts: Timeouts::default() }))
    }

    pub fn protocol(&self) -> Protocol {
        self.socket.protocol()
    }

    /// Runs a call that asks about the socket, under a spin lock.
    #[inline]
    pub fn ask<T>(&self, call: impl FnOnce(&mut Stack, Handle) -> unikiln_net::Result<T>) -> Result<T> {
        Ok(NETWORK.with(&self.socket, call)?)
    }

    /// As `change`, with no indirect call: some servers set options for every request.
    #[inline(always)]
    pub fn set_option(&self, option: SocketOption, value: i32) -> Result<()> {
        Ok(NETWORK.change(
            &self.socket,
            #[inline(always)]
            |stack, handle| stack.set_option(handle, option, value),
        )?)
    }

    /// Runs a call that sets an option, shuts the socket down or disconnects it, under a spin lock.
    pub fn change(&self, call: &dyn Fn(&mut Stack, Handle) -> unikiln_net::Result<()>) -> Result<()> {
        Ok(NETWORK.change(&self.socket, call)?)
    }

    pub fn bind(&self, address: SocketAddr) -> Result<()> {
        Ok(NETWORK.bind(&self.socket, address)?)
    }

    pub fn listen(&self, backlog: i32) -> Result<()> {
        Ok(NETWORK.listen(&self.socket, backlog)?)
    }

    pub fn accept(&self) -> Result<(Box<Self>, SocketAddr)> {
        let (socket, watchers, peer) = NETWORK.accept(&self.socket, Shared::default)?;
        Ok((Box::new(Self { socket, watchers, timeouts: self.timeouts.clone() }), peer))
    }

    /// For TCP: `EINPROGRESS`, then `EALREADY` until the outcome is known, then that outcome once.
    pub fn connect(&self, address: SocketAddr) -> Result<()> {
        Ok(NETWORK.connect(&self.socket, address)?)
    }

    #[inline(never)]
    fn read_datagram(&self, to: &mut Buffers, flags: MessageFlags, message: &mut Message) -> Result {
        let received = NETWORK.with(&self.socket, |stack, handle| {
            let received = stack
                .recv(handle, to.len(), flags, |offset, piece| to.store(offset, piece).map_err(|_| Fault))?;
            if message.ancillary.is_some() {
                collect_control_messages(stack, handle, message);
            }
            Ok(received)
        })?;
        (message.address, message.datagram_bytes) = (received.from, received.from.map(|_| received.full_len));
        Ok(received.len)
    }

    #[inline(never)]
    fn write_datagram(&self, from: &mut Buffers, flags: MessageFlags, message: &Message) -> Result {
        Ok(NETWORK.with(&self.socket, |stack, handle| {
            if let Some(Ancillary { to_send, .. }) =
                message.ancillary.as_ref().and_then(|any| any.downcast_ref())
            {
                stack.override_next_send(handle, *to_send);
            }
            stack.send(handle, from.len(), message.address, flags, |offset, piece| {
                from.fetch(offset, piece).map_err(|_| Fault)
            })
        })?)
    }
}

impl Object for InternetSocket {
    fn kind(&self) -> Kind {
        Kind::Socket
    }

    fn read(&self, file: &OpenFile, to: &mut Buffers, message: &mut Message) -> Outcome {
        let mut flags = MessageFlags::from_bits_truncate(message.flags);
        if file.has_flag(O_NONBLOCK) {
            flags |= MessageFlags::DONTWAIT;
        }
        let len = if self.protocol() == Protocol::Tcp {
            NETWORK.with(
                &self.socket,
                #[inline(always)]
                |stack, handle| {
                    stack.recv_stream(
                        handle,
                        to.len(),
                        flags,
                        #[inline(always)]
                        |offset, piece| to.store(offset, piece).map_err(|_| Fault),
                    )
                },
            )?
        } else {
            self.read_datagram(to, flags, message)?
        };
        if flags.contains(MessageFlags::PEEK) && to.has_faulted() {
            // Nothing was consumed, so the next try starts from the beginning.
            return Err(Errno::EFAULT.into());
        }
        Ok(len)
    }

    fn write(&self, _: &OpenFile, from: &mut Buffers, message: &Message) -> Outcome {
        let flags = MessageFlags::from_bits_truncate(message.flags);
        if self.protocol() != Protocol::Tcp {
            return Ok(self.write_datagram(from, flags, message)?);
        }
        Ok(NETWORK.with(
            &self.socket,
            #[inline(always)]
            |stack, handle| {
                stack.send_stream(
                    handle,
                    from.len(),
                    flags,
                    #[inline(always)]
                    |offset, piece| from.fetch(offset, piece).map_err(|_| Fault),
                )
            },
        )?)
    }

    fn lend(&self, bytes: &'static [u8]) -> usize {
        self.ask(|stack, handle| Ok(stack.lend(handle, bytes))).unwrap_or(0)
    }

    fn readiness(&self) -> Events {
        events(NETWORK.readiness(&self.socket))
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        Some(&self.watchers)
    }

    fn timeout(&self, events: Events) -> Option<Timeout> {
        self.timeouts.get(events)
    }

    fn unread_bytes(&self, _: &OpenFile) -> Result {
        self.ask(|stack, handle| stack.unread_bytes(handle))
    }
}

impl Drop for InternetSocket {
    fn drop(&mut self) {
        NETWORK.close(&self.socket);
    }
}

#[cold]
fn collect_control_messages(stack: &Stack, handle: Handle, message: &mut Message) {
    if let Some(Ancillary { received, .. }) = message.ancillary.as_mut().and_then(|any| any.downcast_mut()) {
        received.clear();
        stack.control_messages(handle, wall_clock, &mut |level, kind, data| {
            received.push((level, kind, data.into()))
        });
    }
}

/// What the wall clock read at a time of the monotonic clock.
fn wall_clock(then: u64) -> u64 {
    time::realtime().saturating_sub(time::now().saturating_sub(then))
}
