//! A program that writes and reads a stream in pieces of random size. Like one that uses edge-triggered epoll, it
//! acts only on events, so a lost wake-up stops it. It lends some pieces, as `sendfile` does.

use super::*;

pub struct Pump {
    pub socket: Socket,
    output: &'static [u8],
    written: usize,
    pub input: Vec<u8>,
    pub is_at_end: bool,
    is_shut: bool,
    random: fastrand::Rng,
}

impl Pump {
    pub fn start(host: &mut Host, socket: Socket, output: Vec<u8>) -> Self {
        let random = fastrand::Rng::with_seed(output.len() as u64);
        let output = output.leak();
        let mut pump =
            Self { socket, output, written: 0, input: Vec::new(), is_at_end: false, is_shut: false, random };
        pump.act(host, Ready::IN | Ready::OUT);
        pump
    }

    pub fn is_done(&self) -> bool {
        self.is_at_end && self.is_shut
    }

    pub fn run(&mut self, host: &mut Host) {
        while let Some(event) = host.next_event() {
            if event.socket == self.socket {
                self.act(host, event.ready);
            }
        }
    }

    pub fn act(&mut self, host: &mut Host, ready: Ready) {
        while ready.contains(Ready::IN) && !self.is_at_end {
            let len = self.size();
            match host.read(self.socket, len) {
                Err(Error::WouldBlock) => break,
                result => {
                    let bytes = result.unwrap();
                    self.is_at_end = bytes.is_empty();
                    self.input.extend(bytes);
                }
            }
        }
        while ready.contains(Ready::OUT) && !self.is_shut {
            let end = self.output.len().min(self.written + self.size());
            let piece = &self.output[self.written..end];
            let lent = if self.random.bool() { host.lend(self.socket, piece) } else { 0 };
            match if lent > 0 { Ok(lent) } else { host.write(self.socket, piece) } {
                Err(Error::WouldBlock) => break,
                result => self.written += result.unwrap(),
            }
            if self.written == self.output.len() {
                host.shutdown(self.socket, Shutdown::Write).unwrap();
                self.is_shut = true;
            }
        }
    }

    fn size(&mut self) -> usize {
        let scale = self.random.u32(1..18);
        self.random.usize(1..1 << scale)
    }
}
