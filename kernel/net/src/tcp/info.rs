//! Linux's `struct tcp_info`, as far as `tcpi_total_retrans`. What the stack does not count is zero.

use alloc::vec::Vec;

use super::{State, handshake::RECEIVE_SCALE};
use crate::{Device, table::Kind, time::MILLISECOND};

const CLOSE: u8 = 7;
const LISTEN: u8 = 10;

pub fn info<D: Device>(kind: &Kind, mtu: usize, now: u64) -> Vec<u8> {
    let (mut bytes, mut words) = ([CLOSE, 0, 0, 0, 0, 0, 0, 0], [0; 24]);
    let microseconds = |time: u64| (time / 1000) as u32;
    let milliseconds_since = |time: u64| (now.saturating_sub(time) / MILLISECOND) as u32;
    match kind {
        // A listener reports its queue in the fields for unacknowledged and SACKed segments.
        Kind::Listener(it) => (bytes[0], words[4], words[5]) = (LISTEN, it.len::<D>() as u32, it.backlog),
        Kind::Connection(it) => {
            bytes[0] = match it.state {
                State::Established => 1,
                State::SynSent => 2,
                State::SynReceived => 3,
                State::FinWait1 => 4,
                State::FinWait2 => 5,
                State::TimeWait | State::Closed => CLOSE,
                State::CloseWait => 8,
                State::LastAck => 9,
                State::Closing => 11,
            };
            (bytes[2], bytes[4]) = (it.timeouts, it.rtt.backoff);
            bytes[5] = u8::from(it.has_timestamps) | u8::from(it.has_sack) << 1;
            if let Some(scale) = it.send_scale {
                (bytes[5], bytes[6]) = (bytes[5] | 4, scale | RECEIVE_SCALE << 4);
            }
            words[0] = microseconds(it.rtt.timeout());
            (words[2], words[3], words[4]) = (it.mss, it.mss, it.flight().div_ceil(it.mss));
            (words[11], words[12]) = (milliseconds_since(it.data_heard_at), milliseconds_since(it.heard_at));
            words[13] = if it.is_local { 65535 } else { mtu as u32 };
            (words[15], words[16]) = (microseconds(it.rtt.smoothed), microseconds(it.rtt.variation));
            (words[17], words[18]) = (it.congestion.threshold / it.mss, it.congestion.window / it.mss);
            (words[19], words[23]) = (it.advertised_mss.into(), it.retransmissions);
        }
        Kind::Idle | Kind::Udp(_) => {}
    }
    [&bytes, words.map(u32::to_le_bytes).as_flattened()].concat()
}
