//! The compiled rules, which formats/firewall/compile.ts writes: 32-bit words that refer to each other by position.
//!
//! A list is a count and then its items. The first words are the positions of the lists of base chains for input,
//! forwarding and output; whether any rule asks for a state; and the lists of counters, interfaces and routes.
//!
//! | Item | Words |
//! |---|---|
//! | Base chain | chain, a bit for each family, policy |
//! | Chain | a list of diagrams. Each is twice a node's position, or that plus one for a leaf. |
//! | Node | a byte of the key; 16 words, each with a bit for 16 of its values where the next child begins, under the number of children before; the children |
//! | Leaf | a list of the rules that match. A chain's rules lie in their order. |
//! | Rule | action, argument, counter (from 1) |
//! | Counter | line |
//! | Interface | two halves of an Ethernet address, MTU, list of prefixes |
//! | Route | prefix, gateway's prefix, interface |
//! | Prefix | four words of IPv6, length |

use alloc::{vec, vec::Vec};
use core::fmt::Arguments;

use base64ct::{Base64, Encoding};
use unikiln_net::Ip;

use crate::packet::Key;

const TRACKS_STATE: usize = 3;
const COUNTERS: usize = 4;
const INTERFACES: usize = 5;
const ROUTES: usize = 6;

#[derive(Clone, Copy)]
pub enum Hook {
    Input,
    Forward,
    Output,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Accept,
    Drop,
    /// With the ICMP code for each family.
    Reject([u8; 2]),
    Reset,
}

#[derive(Clone, Copy, Default)]
struct Counter {
    packets: u64,
    bytes: u64,
    has_changed: bool,
}

pub struct Program {
    words: Vec<u32>,
    counters: Vec<Counter>,
}

pub(crate) fn prefix(words: &[u32]) -> (Ip, u8) {
    (Ip::from_octets(core::array::from_fn(|at| words[at / 4].to_be_bytes()[at % 4])), words[4] as u8)
}

impl Program {
    pub fn decode(base64: &[u8]) -> Option<Self> {
        let bytes = Base64::decode_vec(core::str::from_utf8(base64).ok()?).ok()?;
        let words: Vec<u32> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let counters = vec![Counter::default(); *words.get(*words.get(COUNTERS)? as usize)? as usize];
        Some(Self { words, counters })
    }

    pub(crate) fn tracks_state(&self) -> bool {
        self.words[TRACKS_STATE] != 0
    }

    pub(crate) fn list<const N: usize>(&self, at: u32) -> &[[u32; N]] {
        &self.words[at as usize + 1..].as_chunks().0[..self.words[at as usize] as usize]
    }

    pub(crate) fn interfaces(&self) -> &[[u32; 4]] {
        self.list(self.words[INTERFACES])
    }

    pub(crate) fn routes(&self) -> &[[u32; 11]] {
        self.list(self.words[ROUTES])
    }

    /// A line of text for each counter that has changed since the last call.
    pub fn take_counts(&mut self, report: &mut dyn FnMut(Arguments)) {
        let lines = &self.words[self.words[COUNTERS] as usize + 1..];
        for (counter, &line) in self.counters.iter_mut().zip(lines).filter(|(it, _)| it.has_changed) {
            counter.has_changed = false;
            report(format_args!(
                "Rule at line {line}: {} packets, {} bytes.",
                counter.packets, counter.bytes
            ));
        }
    }

    /// Every base chain must accept the packet.
    pub(crate) fn decide(&mut self, hook: Hook, key: &Key, bytes: usize) -> Verdict {
        let bases = self.words[hook as usize];
        for index in 0..self.words[bases as usize] as usize {
            let [chain, families, policy] = self.list(bases)[index];
            if families >> key[0] & 1 != 0 {
                match self.run(chain, key, bytes) {
                    None if policy == 2 => return Verdict::Drop,
                    None | Some(Verdict::Accept) => {}
                    Some(verdict) => return verdict,
                }
            }
        }
        Verdict::Accept
    }

    /// `None` if the chain returns. The builder bounds the depth of jumps.
    fn run(&mut self, chain: u32, key: &Key, bytes: usize) -> Option<Verdict> {
        let mut rule = 0;
        loop {
            let next = |&[root]: &[u32; 1]| self.matches(root, key).iter().find(|it| it[0] > rule).copied();
            [rule] = self.list(chain).iter().filter_map(next).min()?;
            let &[action, argument, counter] = self.words[rule as usize..].first_chunk()?;
            if let Some(counter) = self.counters.get_mut((counter as usize).wrapping_sub(1)) {
                (counter.packets, counter.bytes) = (counter.packets + 1, counter.bytes + bytes as u64);
                counter.has_changed = true;
            }
            return match action {
                0 => continue,
                1 => Some(Verdict::Accept),
                3 => None,
                4 => match self.run(argument, key, bytes) {
                    None => continue,
                    verdict => verdict,
                },
                5 => self.run(argument, key, bytes),
                6 => Some(Verdict::Reject([argument as u8, (argument >> 8) as u8])),
                7 => Some(Verdict::Reset),
                _ => Some(Verdict::Drop),
            };
        }
    }

    #[inline]
    fn matches(&self, mut reference: u32, key: &Key) -> &[[u32; 1]] {
        while reference & 1 == 0 {
            let node = &self.words[reference as usize / 2..];
            let byte = usize::from(key[node[0] as usize]);
            let word = node[1 + byte / 16];
            let begun = (word >> 16) + (word & ((2 << (byte % 16)) - 1)).count_ones();
            reference = node[16 + begun as usize];
        }
        self.list(reference / 2)
    }
}
