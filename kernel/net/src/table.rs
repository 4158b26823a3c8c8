//! Every socket, by index. Each has a generation of its own, so an old handle never reaches a new socket.

use alloc::{boxed::Box, vec::Vec};
use core::ops::{Index, IndexMut};

use crate::{
    Error, Family, Protocol, Ready, Result, Socket, SocketOption,
    address::{Endpoint, Ip},
    options::Options,
    tcp::{Connection, Listener},
    udp::Udp,
};

pub struct Entry {
    pub family: Family,
    pub owner: Owner,
    /// What the socket is bound to. The port is 0 unless the socket is in the port table; a connection's
    /// actual address is in its flow.
    pub binding: Endpoint,
    pub options: Options,
    /// What the kernel has not yet been told.
    pub events: Ready,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Program,
    /// In the SYN queue of the listener with this index.
    HalfOpen(u32),
    AcceptQueue,
    /// Closed by the program, and freed when the connection ends.
    Nobody,
}

#[expect(clippy::large_enum_variant, reason = "most sockets are connections, and each takes one allocation")]
// A tag of its own is quicker to test than one that hides in a field.
#[repr(u8)]
pub enum Kind {
    /// TCP, neither listening nor connected.
    Idle,
    Listener(Listener),
    Connection(Connection),
    /// Any protocol of datagrams.
    Udp(Udp),
}

impl Entry {
    pub fn new(family: Family, options: Options, owner: Owner, kind: Kind) -> Self {
        let binding = Endpoint { ip: Ip::any(family), port: 0 };
        Self { family, owner, binding, options, events: Ready::empty(), kind }
    }

    pub fn protocol(&self) -> Protocol {
        if let Kind::Udp(udp) = &self.kind { udp.protocol } else { Protocol::Tcp }
    }

    /// Whether the socket's binding takes in packets for `ip`.
    pub fn covers(&self, ip: Ip) -> bool {
        match self.binding.ip {
            _ if !ip.is_any() && !self.options.allows_device_of(ip) => false,
            Ip::ANY_V4 => ip.is_v4(),
            Ip::ANY_V6 => !(ip.is_v4() && self.options.is_on(SocketOption::V6Only)),
            bound => bound == ip,
        }
    }
}

struct Slot {
    generation: u32,
    /// While the slot is free, the next free one.
    next_free: u32,
    entry: Option<Box<Entry>>,
}

#[derive(Default)]
pub struct Table {
    slots: Vec<Slot>,
    len: usize,
    /// Meaningless while the table is full.
    first_free: u32,
    generation: u32,
}

impl Table {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Above every index in use.
    pub fn slot_count(&self) -> u32 {
        self.slots.len() as u32
    }

    pub fn is_full(&self) -> bool {
        self.len == self.slots.len()
    }

    /// Gives a full table a free slot.
    pub fn grow(&mut self) -> Option<()> {
        self.slots.try_reserve(1).ok()?;
        self.first_free = self.slot_count();
        self.slots.push(Slot { generation: 0, next_free: 0, entry: None });
        Some(())
    }

    /// The table is not full.
    pub fn insert(&mut self, entry: Box<Entry>) -> u32 {
        let index = self.first_free;
        let slot = &mut self.slots[index as usize];
        self.generation = self.generation.wrapping_add(1);
        (slot.generation, slot.entry, self.first_free) = (self.generation, Some(entry), slot.next_free);
        self.len += 1;
        index
    }

    pub fn remove(&mut self, index: u32) {
        let slot = &mut self.slots[index as usize];
        (slot.entry, slot.next_free) = (None, self.first_free);
        self.first_free = index;
        self.len -= 1;
    }

    /// Drops the free slots at the end, and has the lowest of the others used first, so that the end empties further.
    pub fn shrink(&mut self) {
        self.slots
            .truncate(self.slots.iter().rposition(|slot| slot.entry.is_some()).map_or(0, |last| last + 1));
        crate::memory::trim_vec(&mut self.slots);
        for (index, slot) in self.slots.iter_mut().enumerate().rev().filter(|(_, slot)| slot.entry.is_none())
        {
            slot.next_free = core::mem::replace(&mut self.first_free, index as u32);
        }
    }

    #[inline(always)]
    pub fn handle(&self, index: u32) -> Socket {
        Socket { index, generation: self.slots[index as usize].generation }
    }

    pub fn at(&self, index: u32) -> Option<&Entry> {
        self.slots[index as usize].entry.as_deref()
    }

    pub fn get(&self, socket: Socket) -> Result<&Entry> {
        let slot = self.slots.get(socket.index()).filter(|slot| slot.generation == socket.generation);
        let entry = slot.and_then(|slot| slot.entry.as_deref());
        entry.filter(|entry| entry.owner == Owner::Program).ok_or(Error::BadSocket)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, socket: Socket) -> Result<&mut Entry> {
        let slot = self.slots.get_mut(socket.index()).filter(|slot| slot.generation == socket.generation);
        let entry = slot.and_then(|slot| slot.entry.as_deref_mut());
        entry.filter(|entry| entry.owner == Owner::Program).ok_or(Error::BadSocket)
    }
}

/// For indices from the stack's own tables and lists, which a socket leaves before it is freed.
impl Index<u32> for Table {
    type Output = Entry;

    #[inline(always)]
    fn index(&self, index: u32) -> &Entry {
        self.at(index).expect("a listed socket is live")
    }
}

impl IndexMut<u32> for Table {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut Entry {
        self.slots[index as usize].entry.as_mut().expect("a listed socket is live")
    }
}
