//! A TCP peer that a test plays by hand. Sequence numbers are relative: each side's SYN is 0.

use smoltcp::wire::{ArpOperation, TcpControl, TcpRepr, TcpSeqNumber};

use super::*;

/// Just short of where sequence numbers wrap.
const PEER_FIRST: u32 = u32::MAX - 20;
pub const MSS: usize = 1000;

pub struct Script {
    pub host: Host,
    pub listener: Socket,
    pub now: u64,
    pub has_sack: bool,
    pub window: u16,
    pub host_first: u32,
    /// The frames that the last call of `output` described.
    pub frames: Vec<Vec<u8>>,
}

impl Script {
    pub fn listening() -> Self {
        let mut host = host(2);
        let listener = host.listen_on(80, 8);
        let mut script = Self {
            host,
            listener,
            now: SECOND,
            has_sack: true,
            window: 60_000,
            host_first: 0,
            frames: vec![],
        };
        script.inject(frames::arp(ArpOperation::Request, 1, 2));
        script.host.nic().sent();
        script
    }

    pub fn connected() -> (Self, Socket) {
        Self::listening().connect()
    }

    pub fn connect(mut self) -> (Self, Socket) {
        assert_eq!(self.send(TcpControl::Syn, 0, None, b""), ["SYN 0 ack 1"]);
        assert!(self.ack(1, 1).is_empty());
        let (socket, _) = self.host.accept(self.listener).unwrap();
        self.host.events();
        (self, socket)
    }

    pub fn segment<'a>(
        &self,
        control: TcpControl,
        seq: u32,
        ack: Option<u32>,
        payload: &'a [u8],
    ) -> TcpRepr<'a> {
        let is_syn = control == TcpControl::Syn;
        TcpRepr {
            src_port: 5000,
            dst_port: 80,
            control,
            seq_number: TcpSeqNumber(PEER_FIRST.wrapping_add(seq) as i32),
            ack_number: ack.map(|ack| TcpSeqNumber(self.host_first.wrapping_add(ack) as i32)),
            window_len: self.window,
            window_scale: None,
            max_seg_size: is_syn.then_some(MSS as u16),
            sack_permitted: is_syn && self.has_sack,
            sack_ranges: [None; 3],
            timestamp: None,
            payload,
        }
    }

    pub fn inject(&mut self, frame: Vec<u8>) {
        self.host.nic().arrived.push_back(frame);
        self.host.poll(self.now);
    }

    /// Each of these returns what the stack sends in reply.
    pub fn play(&mut self, segment: &TcpRepr) -> Vec<String> {
        self.inject(frames::tcp(segment));
        self.output()
    }

    pub fn send(&mut self, control: TcpControl, seq: u32, ack: Option<u32>, payload: &[u8]) -> Vec<String> {
        self.play(&self.segment(control, seq, ack, payload))
    }

    pub fn data(&mut self, seq: u32, ack: u32, payload: &[u8]) -> Vec<String> {
        self.send(TcpControl::None, seq, Some(ack), payload)
    }

    pub fn ack(&mut self, seq: u32, ack: u32) -> Vec<String> {
        self.data(seq, ack, b"")
    }

    pub fn sack(&mut self, ack: u32, blocks: &[(u32, u32)]) -> Vec<String> {
        let mut segment = self.segment(TcpControl::None, 1, Some(ack), b"");
        for (slot, &(start, end)) in segment.sack_ranges.iter_mut().zip(blocks) {
            *slot = Some((self.host_first.wrapping_add(start), self.host_first.wrapping_add(end)));
        }
        self.play(&segment)
    }

    pub fn write(&mut self, socket: Socket, len: usize) -> Vec<String> {
        assert_eq!(self.host.write(socket, &vec![b'x'; len]), Ok(len));
        self.output()
    }

    /// Runs the stack's timers for `duration`. The peer answers ARP and nothing else.
    pub fn wait(&mut self, duration: u64) -> Vec<String> {
        let limit = self.now + duration;
        let mut output = self.output();
        while let Some(deadline) = self.host.next_deadline().filter(|&deadline| deadline <= limit) {
            self.now = self.now.max(deadline);
            self.host.poll(self.now);
            output.extend(self.output());
        }
        self.now = limit;
        output
    }

    /// Flushes, and describes each segment, such as "FIN 1+5 ack 3" for five bytes and a FIN.
    pub fn output(&mut self) -> Vec<String> {
        self.host.flush(self.now);
        let (arp, frames) = self.host.nic().sent().into_iter().partition::<Vec<_>, _>(|frame| frame[13] == 6);
        if !arp.is_empty() {
            self.inject(frames::arp(ArpOperation::Reply, 1, 2));
        }
        let lines = frames.iter().map(|frame| self.describe(&frames::tcp_of(frame))).collect();
        self.frames = frames;
        lines
    }

    fn describe(&mut self, segment: &TcpRepr) -> String {
        let seq = segment.seq_number.0 as u32;
        let control = match segment.control {
            TcpControl::Syn => {
                self.host_first = seq;
                "SYN "
            }
            TcpControl::Fin => "FIN ",
            TcpControl::Rst => "RST ",
            _ => "",
        };
        let mut line = format!("{control}{}", seq.wrapping_sub(self.host_first) as i32);
        if !segment.payload.is_empty() {
            line += &format!("+{}", segment.payload.len());
        }
        if let Some(ack) = segment.ack_number {
            line += &format!(" ack {}", (ack.0 as u32).wrapping_sub(PEER_FIRST));
        }
        for (start, end) in segment.sack_ranges.into_iter().flatten() {
            line += &format!(" {}..{}", start.wrapping_sub(PEER_FIRST), end.wrapping_sub(PEER_FIRST));
        }
        line
    }
}
