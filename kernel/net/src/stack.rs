//! The stack's state, and the two calls that move packets and time.

use alloc::{boxed::Box, vec::Vec};

use siphasher::sip::SipHasher13;

use crate::{
    Addressing, Config, Device, Event, FlushNeed, Ipv4Config, Ready, Stats, Traffic,
    budget::Budget,
    dhcp::Dhcp,
    groups::Groups,
    link::Link,
    lists::Lists,
    memory::{Claim, Memory},
    packet::Packet,
    ports::Ports,
    random::Random,
    reassembly::Reassembly,
    shard::{Handoff, Share},
    table::{Entry, Owner, Table},
    tcp::{Flows, SynQueue},
    time::{MILLISECOND, NEVER, SECOND},
    wheel::Wheel,
};

const FRAMES_PER_POLL: usize = 256;
const RING_RETRY: u64 = MILLISECOND;
/// A socket with the least storage that its queues keep.
const SOCKET_BYTES: usize = size_of::<Entry>() + 640;
/// A socket's share of the tables and lists, which grow by doubling.
const SLOT_BYTES: usize = 192;
const MAX_CACHED_BYTES: usize = 16 << 20;
/// How long memory that has fallen out of use is kept, in case the load comes back.
const SHRINK_DELAY: u64 = SECOND;
/// Tables this small are not worth shrinking.
const FEW_SLOTS: u32 = 256;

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
    pub(crate) syn_queue: SynQueue,
    pub(crate) ports: Ports,
    pub(crate) groups: Groups,
    pub(crate) waiting: Lists<4>,
    pub(crate) eventful: Lists<1>,
    pub(crate) timers: Wheel,
    pub(crate) random: Random,
    pub(crate) reassembly: Reassembly,
    pub(crate) dhcp: Option<Dhcp>,
    pub(crate) has_new_lease: bool,
    pub(crate) share: Share,
    pub(crate) handoffs: Vec<Handoff>,
    shrink_at: u64,
    /// Limits the rate of ICMP errors.
    pub(crate) icmp_clock: u64,
    pub(crate) received: Traffic,
    pub(crate) retransmissions: u64,
}

impl<D: Device> Stack<D> {
    /// Without a device there is only loopback. This allocates nothing.
    pub fn new(config: Config, device: Option<D>) -> Self {
        Self::new_shard(config, device, Share::default())
    }

    /// Every shard must have the same `config`.
    pub fn new_shard(config: Config, device: Option<D>, share: Share) -> Self {
        let key = |half: usize| SipHasher13::new_with_key(&config.seed.as_chunks().0[half]);
        let (ipv4, dhcp) = match config.addressing {
            _ if device.is_none() => (None, None),
            Addressing::Static(ipv4) => (Some(ipv4), None),
            Addressing::Dhcp => (None, (share.index == 0).then(Dhcp::default)),
        };
        let (bytes, shards) = (config.memory_budget_bytes, share.steering.count());
        let time_wait_bytes = bytes / 16;
        let cache_bytes = ((bytes - time_wait_bytes) / 8).min(MAX_CACHED_BYTES);
        let budget =
            Budget::new(bytes - time_wait_bytes - cache_bytes, share.memory.clone(), config.machine_has_room);
        Self {
            now: 0,
            need: FlushNeed::None,
            memory: Memory::new(budget, cache_bytes / shards),
            link: Link::new(device, ipv4),
            table: Table::default(),
            flows: Flows::new(key(0), time_wait_bytes, shards),
            syn_queue: SynQueue::new(bytes / (SOCKET_BYTES + SLOT_BYTES), shards),
            ports: Ports::default(),
            groups: Groups::default(),
            waiting: Lists::new(),
            eventful: Lists::new(),
            timers: Wheel::new(),
            random: Random::new(key(1), share.index),
            reassembly: Reassembly::default(),
            dhcp,
            has_new_lease: false,
            share,
            handoffs: Vec::new(),
            shrink_at: NEVER,
            icmp_clock: 0,
            received: Traffic::default(),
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

    /// Whether DHCP has given or renewed a lease since the last call.
    pub fn take_new_lease(&mut self) -> bool {
        core::mem::take(&mut self.has_new_lease)
    }

    /// Takes in frames, runs timers, then flushes. Returns whether more frames may be waiting.
    pub fn poll(&mut self, now: u64) -> bool {
        self.now = self.now.max(now);
        let mut count = 0;
        while count < FRAMES_PER_POLL
            && let Some(incoming) = self.link.device.as_mut().and_then(D::receive)
        {
            count += 1;
            self.received.bytes += (incoming.frame.end - incoming.frame.start) as u64;
            let checksum_valid = incoming.checksum_valid;
            let mut packet = Packet::from_device(incoming);
            self.receive_frame(&mut packet, checksum_valid);
            if let (Some(buffer), Some(device)) = (packet.into_device_buffer(), &mut self.link.device) {
                device.recycle(buffer);
            }
        }
        self.received.frames += count as u64;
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

    pub fn frames_sent(&self) -> u64 {
        self.link.sent.frames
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
    pub fn has_events(&self) -> bool {
        !self.eventful.is_empty(0)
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
            received: self.received,
            sent: self.link.sent,
            retransmissions: self.retransmissions,
            syn_cookies_sent: self.syn_queue.cookies_sent,
        }
    }

    /// Above the index of every socket.
    pub fn slot_count(&self) -> usize {
        self.table.slot_count() as usize
    }

    /// Frees cached buffers, and the unused parts of tables. The stack does so by itself soon after its load falls.
    #[cold]
    pub fn shrink(&mut self) {
        let before = self.table.slot_count();
        self.table.shrink();
        self.resize_lists(self.table.slot_count());
        self.memory.refund_structure((before - self.table.slot_count()) as usize * SLOT_BYTES);
        self.flows.expire(self.now);
        self.ports.shrink();
        self.link.shrink();
        self.memory.shrink();
        self.shrink_at = NEVER;
    }

    fn plan_to_shrink(&mut self) {
        self.shrink_at = self.shrink_at.min(self.now + SHRINK_DELAY);
        // The flush brings the new deadline to the kernel's notice.
        self.need_flush(FlushNeed::Soon);
    }

    fn housekeeping_deadline(&self) -> u64 {
        let dhcp = self.dhcp.as_ref().map_or(NEVER, |dhcp| dhcp.deadline);
        let link = dhcp.min(self.link.interface.deadline());
        link.min(self.flows.deadline()).min(self.reassembly.deadline()).min(self.shrink_at)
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
        self.hand_off(|| Some(Handoff::Addresses));
        if self.shrink_at <= self.now {
            self.shrink();
        }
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
        if self.memory.has_ebbed() {
            self.plan_to_shrink();
        }
    }

    #[inline(always)]
    pub(crate) fn need_flush(&mut self, need: FlushNeed) {
        self.need = self.need.max(need);
    }

    #[inline(always)]
    pub(crate) fn post(&mut self, index: u32, ready: Ready) {
        let entry = &mut self.table[index];
        if entry.owner == Owner::Program {
            entry.events |= ready;
            self.eventful.push(0, index);
        }
    }

    /// Makes room for one [`Self::add_socket`].
    pub(crate) fn reserve_socket(&mut self) -> Option<()> {
        self.memory.allows(Claim::Socket, SOCKET_BYTES + SLOT_BYTES).then_some(())?;
        if self.table.is_full() {
            self.resize_lists(self.table.slot_count() + 1)?;
            self.table.grow()?;
            self.memory.charge_structure(SLOT_BYTES);
        }
        Some(())
    }

    #[inline(never)]
    fn resize_lists(&mut self, count: u32) -> Option<()> {
        self.waiting.resize(count)?;
        self.eventful.resize(count)?;
        self.timers.resize(count)
    }

    pub(crate) fn add_socket(&mut self, entry: Box<Entry>) -> u32 {
        self.memory.charge_structure(SOCKET_BYTES);
        self.table.insert(entry)
    }

    /// The socket holds no port, flow or buffer any more.
    pub(crate) fn free_socket(&mut self, index: u32) {
        self.waiting.remove(index);
        self.eventful.remove(index);
        self.timers.set(index, NEVER);
        self.table.remove(index);
        self.memory.refund_structure(SOCKET_BYTES);
        if index >= FEW_SLOTS && index + 1 == self.table.slot_count() {
            self.plan_to_shrink();
        }
    }
}
