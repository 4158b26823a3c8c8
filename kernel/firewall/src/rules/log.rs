//! The lines that `log` prints, with the field names that Linux uses. The console is slow, so their rate is bounded,
//! and those left out are counted.

use core::{
    fmt::{self, Arguments, Display},
    net::IpAddr,
};

use unikiln_net::Ip;

use super::program::{Program, Text};
use crate::{
    SECOND,
    bucket::Bucket,
    packet::{ICMP, ICMPV6, Packet, TCP, UDP},
    passage::Passage,
};

const LINE_INTERVAL: u64 = SECOND / 100;
const BURST_LINES: u64 = 200;
const FLAGS: [&str; 8] = ["FIN", "SYN", "RST", "PSH", "ACK", "URG", "ECE", "CWR"];

pub struct Log {
    pub write: fn(Arguments),
    pub has_written: bool,
    bucket: Bucket,
    left_out: u64,
}

struct Fields<'a>(&'a Packet);

fn shown(ip: Ip) -> IpAddr {
    if ip.is_v4() { ip.v4().into() } else { ip.v6().into() }
}

impl Display for Fields<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Packet { source, destination, len, hop_limit, protocol, transport, .. } = *self.0;
        let hops = if source.is_v4() { "TTL" } else { "HOPLIMIT" };
        write!(out, "SRC={} DST={} LEN={len} {hops}={hop_limit} PROTO=", shown(source), shown(destination))?;
        match [(TCP, "TCP"), (UDP, "UDP"), (ICMP, "ICMP"), (ICMPV6, "ICMPv6")]
            .iter()
            .find(|it| it.0 == protocol)
        {
            Some((_, name)) => out.write_str(name)?,
            None => return write!(out, "{protocol}"),
        }
        let Some([a, b, c, d, .., flags]) = transport else { return Ok(()) };
        if !matches!(protocol, TCP | UDP) {
            return write!(out, " TYPE={a} CODE={b}");
        }
        write!(out, " SPT={} DPT={}", u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d]))?;
        (0..8)
            .rev()
            .filter(|bit| protocol == TCP && flags >> bit & 1 != 0)
            .try_for_each(|bit| write!(out, " {}", FLAGS[bit]))
    }
}

impl Log {
    pub fn new(write: fn(Arguments)) -> Self {
        Self { write, has_written: false, bucket: Bucket::default(), left_out: 0 }
    }

    #[cold]
    pub(super) fn packet(&mut self, program: &Program, prefix: Text, passage: &Passage, now: u64) {
        if !self.bucket.take(LINE_INTERVAL, BURST_LINES * LINE_INTERVAL, now) {
            self.left_out += 1;
            return;
        }
        let [input, output] = passage.ports.map(|port| program.interface_name(port));
        (self.write)(format_args!("{prefix}IN={input} OUT={output} {}", Fields(&passage.packet)));
        self.has_written = true;
    }

    pub(super) fn flush(&mut self) {
        let count = core::mem::take(&mut self.left_out);
        if count > 0 {
            (self.write)(format_args!("{count} packets came too fast to be logged."));
        }
    }
}
