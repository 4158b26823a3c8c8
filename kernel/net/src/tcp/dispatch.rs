//! Ties connections to the stack. Whatever changes a connection is followed by [`Stack::settle`], the one place
//! that brings the flow table, the queues, the timer wheel and the events into line with it.

use core::mem;

use super::{Connection, Context, Header, Seq, State, Target, input::Verdict, time_wait::TimeWait};
use crate::{
    Device, FlushNeed, Ready, SocketOption, Stack,
    address::{Flow, Ip},
    icmp::Problem,
    input::Envelope,
    link::{Blocked, Link},
    lists::Lists,
    packet::Packet,
    shard::Handoff,
    stack::{FOR_FLUSH, FOR_NEIGHBOUR, FOR_RING},
    table::{Entry, Kind, Owner},
    time::SECOND,
};

/// With this much to send, waiting for more cannot save a frame.
const FULL_FRAME: u32 = 64 << 10;

impl<D: Device> Stack<D> {
    /// Runs `action` on the socket if it is a connection, and settles it. That may free it.
    #[inline(always)]
    pub(crate) fn with_connection<T>(
        &mut self,
        index: u32,
        action: impl FnOnce(&mut Connection, &mut Link<D>, &mut Context) -> T,
    ) -> Option<T> {
        let Entry { kind: Kind::Connection(connection), options, owner, events, .. } = &mut self.table[index]
        else {
            return None;
        };
        let mut cx = Context { now: self.now, memory: &mut self.memory, options };
        let result = action(connection, &mut self.link, &mut cx);
        if *owner != Owner::Program || !connection.has_only_events(&cx) {
            self.settle(index);
        } else if !connection.events.is_empty() {
            *events |= mem::take(&mut connection.events);
            self.eventful.push(0, index);
        }
        Some(result)
    }

    #[inline(always)]
    pub(crate) fn receive_tcp(&mut self, envelope: &Envelope, packet: &mut Packet) {
        let mut header = Header::default();
        let Some(header_len) = header.parse(packet.bytes()) else { return };
        if !envelope.verifies(packet.bytes(), packet.len()) {
            return;
        }
        packet.narrow(header_len..packet.len());
        let flow =
            Flow::new(envelope.destination, header.destination_port, envelope.source, header.source_port);
        self.receive_segment(flow, &mut header, packet);
    }

    #[inline(always)]
    pub(crate) fn receive_segment(&mut self, flow: Flow, header: &mut Header, packet: &mut Packet) {
        let hash = self.flows.hash(&flow);
        match self.flows.find(hash, &flow, &self.table) {
            Some(Target::Socket(index)) => {
                let payload_len = packet.len();
                let verdict =
                    self.with_connection(index, |connection, _, cx| connection.receive(header, packet, cx));
                if verdict == Some(Verdict::Reset) {
                    self.link.queue_segment(&flow, &header.reset(&flow, payload_len), &mut self.memory);
                }
            }
            Some(Target::TimeWait(serial)) => self.receive_in_time_wait(serial, header, packet),
            // It came in fragments, or behind headers that the steering does not read.
            None if !self.is_home_of(&flow) => {
                self.hand_off(|| Some(Handoff::Segment(flow, *header, Packet::copy_of(packet.bytes())?)));
            }
            None => self.receive_without_connection(&flow, hash, header, packet, None),
        }
    }

    /// Gives a connection its turn to send.
    #[inline(never)]
    pub(crate) fn transmit(&mut self, index: u32) {
        let mut resent = 0;
        let blocked = self.with_connection(
            index,
            #[inline(always)]
            |connection, link, cx| connection.output(link, cx, &mut resent).err(),
        );
        self.retransmissions += resent;
        // Unless it has ended, settling has queued it for the flush again.
        if let Some(blocked) = blocked.flatten().filter(|_| self.waiting.list_of(index).is_some()) {
            self.waiting.remove(index);
            self.waiting.push(if blocked == Blocked::RingFull { FOR_RING } else { FOR_NEIGHBOUR }, index);
        }
    }

    #[inline(never)]
    pub(crate) fn run_connection_timers(&mut self, index: u32) {
        self.with_connection(index, |connection, link, cx| connection.run_timers(link, cx));
    }

    /// Sends a keepalive probe on each open connection to another host. A peer that has forgotten it answers with a reset.
    #[cold]
    pub fn probe_peers(&mut self) {
        for index in 0..self.table.slot_count() {
            if self.table.at(index).is_none() {
                continue;
            }
            self.with_connection(index, |connection, _, _| {
                if connection.state == State::Established && !connection.is_local {
                    (connection.owes_probe, connection.wants_output) = (true, true);
                }
            });
        }
    }

    pub(crate) fn report_to_tcp(&mut self, flow: &Flow, seq: Seq, problem: Problem) {
        if !self.is_home_of(flow) {
            self.hand_off(|| Some(Handoff::Problem(*flow, seq, problem)));
        } else if let Some(Target::Socket(index)) = self.flows.find(self.flows.hash(flow), flow, &self.table)
        {
            self.with_connection(index, |connection, _, cx| connection.on_problem(seq, problem, cx));
        }
    }

    /// Those that wait for other neighbours go back to waiting at the next flush.
    pub(crate) fn fail_connections_through(&mut self, neighbour: Ip) {
        while let Some(index) = self.waiting.pop(FOR_NEIGHBOUR) {
            self.with_connection(index, |connection, link, cx| {
                if link.interface.next_hop(connection.flow.remote.ip) == Some(neighbour) {
                    connection.on_neighbour_failed(cx);
                }
            });
        }
    }

    #[inline(never)]
    pub(crate) fn settle(&mut self, index: u32) {
        let Entry { kind: Kind::Connection(connection), options, owner, .. } = &mut self.table[index] else {
            return;
        };
        let cx = Context { now: self.now, memory: &mut self.memory, options };
        let enters_time_wait = connection.state == State::TimeWait && connection.acks_owed == 0;
        if enters_time_wait || connection.state == State::Closed {
            if let Some(hash) = connection.listing.take() {
                self.flows.remove(hash, Target::Socket(index));
                if enters_time_wait {
                    self.flows.add_record(TimeWait::new(connection, hash, self.now));
                }
                self.waiting.remove(index);
            }
            (connection.state, connection.wants_output) = (State::Closed, false);
            if let Owner::HalfOpen(_) | Owner::Nobody = owner {
                connection.received.consume(connection.unread_bytes(), cx.memory);
                if let Owner::HalfOpen(parent) = *owner {
                    self.leave_syn_queue(index, parent, Owner::Nobody);
                }
                return self.free_socket(index);
            }
        }
        if connection.wants_room && (!connection.may_write() || connection.has_room(&cx)) {
            connection.wants_room = false;
            connection.events |= Ready::OUT;
        }
        if connection.wants_output {
            self.need = self.need.max(connection.flush_need());
            self.waiting.push(FOR_FLUSH, index);
        }
        let events = mem::take(&mut connection.events);
        let mut deadline = connection.deadline(&cx);
        let mut accepting = None;
        if let Owner::HalfOpen(parent) = *owner
            && !connection.is_opening()
        {
            let deferral = u64::from(options.amount(SocketOption::DeferAcceptSeconds)) * SECOND;
            let accept_at = connection.waiting_since + deferral;
            if accept_at <= self.now || !connection.received.is_empty() || connection.is_at_end() {
                accepting = Some(parent);
            } else {
                deadline = deadline.min(accept_at);
            }
        }
        if deadline < connection.timer_at {
            connection.timer_at = deadline;
            self.timers.set(index, deadline);
        }
        if let Some(parent) = accepting {
            self.leave_syn_queue(index, parent, Owner::AcceptQueue);
        } else if !events.is_empty() {
            self.post(index, events);
        }
    }
}

impl Connection {
    /// Whether settling has nothing to do but pass on its events, as is usual in the middle of a connection.
    #[inline(always)]
    fn has_only_events(&self, cx: &Context) -> bool {
        self.state == State::Established
            && !(self.wants_room | self.wants_output)
            && !cx.options.is_on(SocketOption::UserTimeoutMilliseconds)
            && self.timer_at <= self.routine_deadline(cx)
    }

    /// Does all of [`Stack::settle`] after a change that can only have given it more to send, or else returns false.
    #[inline(always)]
    pub(crate) fn settle_output(&self, index: u32, need: &mut FlushNeed, waiting: &mut Lists<4>) -> bool {
        if self.wants_output {
            *need = self.flush_need().max(*need);
            waiting.push(FOR_FLUSH, index);
        }
        !self.wants_room
    }

    #[inline(always)]
    fn flush_need(&self) -> FlushNeed {
        let is_urgent = self.is_local || self.sending.len() >= FULL_FRAME && self.unsent() >= FULL_FRAME;
        if is_urgent { FlushNeed::Now } else { FlushNeed::Soon }
    }
}
