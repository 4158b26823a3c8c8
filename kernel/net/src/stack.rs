//! The stack's state, and the two calls that move packets and time.

use alloc::boxed::Box;

use siphasher::sip::SipHasher13;

use crate::{
    Addressing, Config, Device, Event, FlushNeed, Ipv4Config, Ready, Stats,
    dhcp::Dhcp,
    groups::Groups,
    link::Link,
    lists::Lists,
    memory::{Claim, Memory},
    packet::Packet,
    ports::Ports,
    random::Random,
    reassembly::Reassembly,
    table::{Entry, Owner, Table},
    tcp::Flows,
    time::{MILLISECOND, NEVER},
    wheel::Wheel,
};

const FRAMES_PER_POLL: usize = 256;
const RING_RETRY: u64 = MILLISECOND;
/// A socket with the least storage that its queues keep.
const SOCKET_BYTES: usize = size_of::<Entry>() + 640;
/// A socket's share of the tables and lists, which grow by doubling and never shrink.
const SLOT_BYTES: usize = 192;

// What a socket in `Stack::waiting` waits for.
pub const FOR_FLUSH: usize = 0;
pub const FOR_RING: usize = 1;
pub const FOR_NEIGHBOUR: usize = 2;
pub const FOR_OUTBOX: usize = 3;

pub struct Stack<D> {
    /// As of the last `poll` or `flush`.
    pub(crate) now: u64,
    pub(crate) need: FlushNeed,
    pub(crate) memory: Memory,
    pub(crate) link: Link<D>,
    pub(crate) table: Table,
    pub(crate) flows: Flows,
    pub(crate) ports: Ports,
    pub(crate) groups: Groups,
    pub(crate) waiting: Lists<4>,
    pub(crate) eventful: Lists<1>,
    pub(crate) timers: Wheel,
    pub(crate) random: Random,
    pub(crate) reassembly: Reassembly,
    pub(crate) dhcp: Option<Dhcp>,
    /// Limits the rate of ICMP errors.
    pub(crate) icmp_clock: u64,
    pub(crate) frames_received: u64,
    pub(crate) retransmissions: u64,
}

impl<D: Device> Stack<D> {
    /// Without a device there is only loopback. This allocates nothing.
    pub fn new(config: Config, device: Option<D>) -> Self {
        let key = |half: usize| SipHasher13::new_with_key(&config.seed.as_chunks().0[half]);
        let (ipv4, dhcp) = match config.addressing {
            _ if device.is_none() => (None, None),
            Addressing::Static(ipv4) => (Some(ipv4), None),
            Addressing::Dhcp => (None, Some(Dhcp::default())),
        };
        let time_wait_bytes = config.memory_budget_bytes / 16;
        Self {
            now: 0,
            need: FlushNeed::None,
            memory: Memory::new(config.memory_budget_bytes - time_wait_bytes),
            link: Link::new(device, ipv4),
            table: Table::default(),
            flows: Flows::new(key(0), time_wait_bytes),
            ports: Ports::default(),
            groups: Groups::default(),
            waiting: Lists::new(),
            eventful: Lists::new(),
            timers: Wheel::new(),
            random: Random::new(key(1)),
            reassembly: Reassembly::default(),
            dhcp,
            icmp_clock: 0,
            frames_received: 0,
            retransmissions: 0,
        }
    }

    pub fn device_mut(&mut self) -> Option<&mut D> {
        self.link.device.as_mut()
    }

    /// `None` without a device, and while DHCP has no lease.
    pub fn ipv4(&self) -> Option<Ipv4Config> {
        self.link.interface.ipv4
    }

    /// Takes in frames, runs timers, then flushes. Returns whether more frames may be waiting.
    pub fn poll(&mut self, now: u64) -> bool {
        self.now = self.now.max(now);
        let mut count = 0;
        while count < FRAMES_PER_POLL
            && let Some(incoming) = self.link.device.as_mut().and_then(D::receive)
        {
            count += 1;
            let checksum_valid = incoming.checksum_valid;
            let mut packet = Packet::from_device(incoming);
            self.receive_frame(&mut packet, checksum_valid);
            if let (Some(buffer), Some(device)) = (packet.into_device_buffer(), &mut self.link.device) {
                device.recycle(buffer);
            }
        }
        self.frames_received += count as u64;
        while let Some(index) = self.timers.pop(self.now) {
            self.run_connection_timers(index);
        }
        if self.housekeeping_deadline() <= self.now {
            self.keep_house();
        }
        self.flush(now);
        count == FRAMES_PER_POLL
    }

    /// Hands the device all that may be sent now, and delivers what is for this machine.
    pub fn flush(&mut self, now: u64) {
        self.now = self.now.max(now);
        // Those that found the ring full go first.
        self.drain_outbox();
        while let Some(index) = self.waiting.pop(FOR_RING) {
            self.transmit(index);
            if self.waiting.list_of(index) == Some(FOR_RING) {
                break;
            }
        }
        loop {
            if let Some(datagram) = self.link.looped.pop_front() {
                self.receive_looped(datagram);
            } else if let Some(index) = self.waiting.pop(FOR_FLUSH) {
                self.transmit(index);
            } else {
                break;
            }
        }
        self.drain_outbox();
        self.recycle();
        self.need = FlushNeed::None;
    }

    pub fn flush_need(&self) -> FlushNeed {
        self.need
    }

    /// When `poll` is next needed even if no frame arrives.
    pub fn next_deadline(&self) -> Option<u64> {
        let is_stalled = !self.waiting.is_empty(FOR_RING) || self.link.has_backlog();
        let retry = if is_stalled { self.now + RING_RETRY } else { NEVER };
        Some(self.timers.deadline().min(self.housekeeping_deadline()).min(retry)).filter(|&at| at != NEVER)
    }

    #[inline(always)]
    pub fn next_event(&mut self) -> Option<Event> {
        let index = self.eventful.pop(0)?;
        let ready = core::mem::take(&mut self.table[index].events);
        Some(Event { socket: self.table.handle(index), ready })
    }

    pub fn stats(&self) -> Stats {
        Stats {
            sockets: self.table.len(),
            connections: self.flows.connection_count(),
            time_wait: self.flows.time_wait_count(),
            buffer_bytes: self.memory.buffer_bytes(),
            cached_bytes: self.memory.cached_bytes(),
            frames_received: self.frames_received,
            frames_sent: self.link.frames_sent,
            retransmissions: self.retransmissions,
        }
    }

    fn housekeeping_deadline(&self) -> u64 {
        let dhcp = self.dhcp.as_ref().map_or(NEVER, |dhcp| dhcp.deadline);
        dhcp.min(self.flows.deadline()).min(self.link.interface.deadline()).min(self.reassembly.deadline())
    }

    #[cold]
    fn keep_house(&mut self) {
        self.flows.expire(self.now);
        self.reassembly.expire(self.now, &mut self.memory);
        while let Some(neighbour) = self.link.interface.run_timers(self.now) {
            self.link.give_up_on(neighbour, &mut self.memory);
            self.fail_connections_through(neighbour);
        }
        self.run_dhcp_timer();
    }

    fn drain_outbox(&mut self) {
        if self.link.has_backlog() {
            self.link.drain(self.now, &mut self.memory);
        }
        while self.link.has_room()
            && let Some(index) = self.waiting.pop(FOR_OUTBOX)
        {
            self.post(index, Ready::OUT);
        }
    }

    #[inline(always)]
    pub(crate) fn recycle(&mut self) {
        while let (Some(buffer), Some(device)) = (self.memory.spent.pop(), &mut self.link.device) {
            device.recycle(buffer);
        }
    }

    pub(crate) fn need_flush(&mut self, need: FlushNeed) {
        self.need = self.need.max(need);
    }

    pub(crate) fn post(&mut self, index: u32, ready: Ready) {
        let entry = &mut self.table[index];
        if entry.owner == Owner::Program {
            entry.events |= ready;
            self.eventful.push(0, index);
        }
    }

    pub(crate) fn has_room_for_socket(&self) -> bool {
        self.memory.allows(Claim::Socket, SOCKET_BYTES + SLOT_BYTES)
    }

    /// The caller has checked [`Self::has_room_for_socket`].
    pub(crate) fn add_socket(&mut self, entry: Box<Entry>) -> u32 {
        let slots = self.table.slot_count();
        let index = self.table.insert(entry);
        self.memory.charge_structure(SOCKET_BYTES);
        if index == slots {
            self.memory.charge_structure(SLOT_BYTES);
            self.waiting.grow();
            self.eventful.grow();
            self.timers.grow();
        }
        index
    }

    /// The socket holds no port, flow or buffer any more.
    pub(crate) fn free_socket(&mut self, index: u32) {
        self.waiting.remove(index);
        self.eventful.remove(index);
        self.timers.set(index, NEVER);
        self.table.remove(index);
        self.memory.refund_structure(SOCKET_BYTES);
    }
}
