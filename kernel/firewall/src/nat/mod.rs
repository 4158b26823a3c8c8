//! Network address translation. A flow's first packet binds it: its reply tuple is changed to one that no other flow
//! has. From then on the two tuples alone say how each packet is rewritten.

mod rewrite;

use core::ops::RangeInclusive;

use unikiln_net::Ip;

use crate::{
    host::Host,
    packet::{DCCP, TCP, UDP, UDP_LITE},
    passage::Passage,
    rules::wide,
    tracking::{DESTINATION_NAT, SOURCE_NAT, Tracker, Tuple},
};
pub use rewrite::rewrite;

/// As on Linux, a crowded range is not searched to its end.
const MAX_ATTEMPTS: u64 = 128;

/// Each is its position in a tuple's pairs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Source,
    Destination,
}

impl Side {
    fn other(self) -> Self {
        if self == Self::Source { Self::Destination } else { Self::Source }
    }

    fn status(self) -> u8 {
        if self == Self::Source { SOURCE_NAT } else { DESTINATION_NAT }
    }
}

/// What a rule lets one side of a flow become. What it leaves open is kept if it can be.
#[derive(Default)]
pub struct Mapping {
    ips: Option<RangeInclusive<u128>>,
    ports: Option<RangeInclusive<u16>>,
    is_random: bool,
    is_persistent: bool,
    keeps_host: bool,
}

impl Mapping {
    /// The words are flags, two ports and two addresses. `None` if it needs an interface's address, and that has none.
    pub fn read(words: &[u32; 11], passage: &Passage, host: &dyn Host) -> Option<Self> {
        let [has_ips, has_ports, is_random, is_persistent, keeps_host, masquerades, redirects] =
            core::array::from_fn(|bit| words[0] >> bit & 1 != 0);
        let (packet, [input, output]) = (&passage.packet, passage.ports);
        let ips = if masquerades || redirects {
            let own = host.address_on(if masquerades { output } else { input }, packet.destination)?;
            Some(own.to_bits()..=own.to_bits())
        } else {
            let mapped = |bits: u128| if packet.is_v4() { Ip::ANY_V4.to_bits() | bits >> 96 } else { bits };
            has_ips.then(|| mapped(wide(&words[3..]))..=mapped(wide(&words[7..])))
        };
        let ports = has_ports.then_some(words[1] as u16..=words[2] as u16);
        Some(Self { ips, ports, is_random, is_persistent, keeps_host })
    }

    /// A client always gets the same address of a range for one server, or, if `is_persistent`, for all.
    fn address_for(&self, tuple: &Tuple, side: Side, tracker: &Tracker) -> Ip {
        let own = tuple.ips[side as usize];
        let Some((low, high)) = self.ips.clone().map(RangeInclusive::into_inner) else { return own };
        let bits = if self.keeps_host {
            low | own.to_bits() & (low ^ high)
        } else if side == Side::Source && (low..=high).contains(&own.to_bits()) {
            own.to_bits()
        } else {
            let ips = [tuple.ips[0], tuple.ips[usize::from(!self.is_persistent)]];
            let hash = tracker.secret_hash(&Tuple { ips, ports: [0; 2], protocol: 0, ..*tuple });
            low + u128::from(hash % u64::try_from(high - low).unwrap_or(u64::MAX).saturating_add(1))
        };
        Ip::from_octets(bits.to_be_bytes())
    }

    /// The ports to choose from, if the port may change. A privileged port stays one.
    fn ports_for(&self, tuple: &Tuple, side: Side) -> Option<RangeInclusive<u16>> {
        match (self.ports.clone(), tuple.ports[0]) {
            (ports, _) if tuple.is_query() => ports.or(Some(0..=u16::MAX)),
            _ if !matches!(tuple.protocol, TCP | UDP | UDP_LITE | DCCP) => None,
            (ports @ Some(_), _) => ports,
            _ if side == Side::Destination => None,
            (_, ..512) => Some(1..=511),
            (_, 512..1024) => Some(600..=1023),
            _ => Some(1024..=u16::MAX),
        }
    }
}

/// Binds one side of the pending flow. If no port is free, the flow clashes with another, and will not be confirmed.
pub fn bind(tracker: &mut Tracker, side: Side, mapping: &Mapping, now: u64) {
    let before = tracker.pending_mut().tuples[1].inverse();
    let mut tuple = before;
    tuple.ips[side as usize] = mapping.address_for(&before, side, tracker);
    if let Some(ports) = mapping.ports_for(&tuple, side) {
        let may_stay = !mapping.is_random
            && mapping.ports.as_ref().is_none_or(|it| it.contains(&tuple.ports[side as usize]));
        if !may_stay || tracker.is_taken(&tuple.inverse(), now) {
            // The search starts from the client's address and port, so that its flows to several peers share a port.
            let client = Tuple { ips: [before.ips[0]; 2], ports: [before.ports[0]; 2], ..before };
            let start = if mapping.is_random {
                tracker.secret_hash(&before) ^ now
            } else {
                tracker.secret_hash(&client)
            };
            let count = ports.len() as u64;
            for attempt in 0..count.min(MAX_ATTEMPTS) {
                // A prime stride spreads the attempts over the whole range.
                let port = ports.start() + ((start % count + attempt * 104_729) % count) as u16;
                tuple.ports[side as usize] = port;
                if tuple.is_query() {
                    tuple.ports = [port; 2];
                }
                if !tracker.is_taken(&tuple.inverse(), now) {
                    break;
                }
            }
        }
    }
    if tuple != before {
        let flow = tracker.pending_mut();
        (flow.tuples[1], flow.status) = (tuple.inverse(), flow.status | side.status());
    }
}
