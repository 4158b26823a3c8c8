//! The compiled rules, which formats/firewall/compile.ts writes: 32-bit words that refer to each other by position.
//!
//! A list is a count and then its items. The first words are the header, whose positions are the constants below.
//! The `firewall` suite gives its rules to the kernel of any image, so plain filters must keep the layout that version
//! 0.1.0 reads: the first seven words, a stage that is a chain, and the first three words of a rule.
//!
//! | Item | Words |
//! |---|---|
//! | Stage | chain, a bit for each family, policy (1 or 2). Or 0, families, 3 to track. Or a list of stages, families, 4 for NAT. |
//! | Chain | a list of diagrams. Each is twice a node's position, or that plus one for a leaf. |
//! | Node | a byte of the key; 16 words, each with a bit for 16 of its values where the next child begins, under the number of children before; the children |
//! | Leaf | a list of the rules that match. A chain's rules lie in their order. |
//! | Rule | action, argument, counter (from 1), list of steps (or 0) |
//! | Step | its kind, and the operands that steps.rs names |
//! | Meter | size, times kept by an element, list of first elements (a list of the key's bytes, and a timeout) |
//! | Interface | two halves of an Ethernet address, MTU, list of prefixes |
//! | VLAN | for each interface: its id (or 0), and its parent |
//! | Route | prefix, gateway's prefix, interface |
//! | Prefix | four words of IPv6, length |
//! | Text | a list of bytes |

use alloc::vec::Vec;
use core::fmt::{self, Display, Write};

use base64ct::{Base64, Encoding};
use unikiln_net::Ip;

use super::key::Key;

const TRACKED_FAMILIES: usize = 3;
const COUNTER_LINES: usize = 4;
const INTERFACES: usize = 5;
const ROUTES: usize = 6;
const FORMAT: usize = 7;
const KEY_PARTS: usize = 10;
const BUCKET_COUNT: usize = 11;
const METERS: usize = 12;
const VLANS: usize = 13;
const INTERFACE_NAMES: usize = 14;
const COUNTER_FILES: usize = 15;
const THIS_FORMAT: u32 = 0x756b_6602;

/// Each is the position, in the header, of its list of stages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hook {
    Input = 0,
    Forward = 1,
    Output = 2,
    Prerouting = 8,
    Postrouting = 9,
}

pub enum Stage<'a> {
    Chain(&'a [u32; 3]),
    Track,
    /// With the list of its chains.
    Translate(u32),
}

impl<'a> From<&'a [u32; 3]> for Stage<'a> {
    #[inline]
    fn from(words: &'a [u32; 3]) -> Self {
        match words[2] {
            3 => Self::Track,
            4 => Self::Translate(words[0]),
            _ => Self::Chain(words),
        }
    }
}

pub struct Program {
    words: Vec<u32>,
    /// A bit for each hook that has a stage.
    busy_hooks: u32,
}

pub struct Text<'a>(&'a [[u32; 1]]);

impl Text<'_> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let bytes: [u8; 128] = core::array::from_fn(|at| self.0.get(at).map_or(0, |it| it[0] as u8));
        let valid = bytes[..self.0.len().min(bytes.len())].utf8_chunks().flat_map(|it| it.valid().chars());
        valid.into_iter().try_for_each(|it| out.write_char(it))
    }
}

/// 128 bits, with the highest first.
pub fn wide(words: &[u32]) -> u128 {
    words[..4].iter().fold(0, |bits, &word| bits << 32 | u128::from(word))
}

pub fn prefix(words: &[u32]) -> (Ip, u8) {
    (Ip::from_octets(wide(words).to_be_bytes()), words[4] as u8)
}

impl Program {
    pub fn decode(base64: &[u8]) -> Option<Self> {
        let bytes = Base64::decode_vec(core::str::from_utf8(base64).ok()?).ok()?;
        let words: Vec<u32> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        words.get(FORMAT).filter(|&&format| format == THIS_FORMAT)?;
        let mut program = Self { words, busy_hooks: 0 };
        for hook in [Hook::Prerouting, Hook::Input, Hook::Forward, Hook::Output, Hook::Postrouting] {
            program.busy_hooks |= u32::from(!program.stages(hook).is_empty()) << hook as u32;
        }
        Some(program)
    }

    #[inline]
    pub(crate) fn words<const N: usize>(&self, at: u32) -> &[u32; N] {
        self.words[at as usize..].first_chunk().expect("the builder wrote the whole item")
    }

    #[inline]
    pub(crate) fn list<const N: usize>(&self, at: u32) -> &[[u32; N]] {
        self.words[at as usize + 1..][..N * self.words[at as usize] as usize].as_chunks().0
    }

    pub(crate) fn text(&self, at: u32) -> Text<'_> {
        Text(self.list(at))
    }

    #[inline]
    pub(crate) fn is_idle(&self, hook: Hook) -> bool {
        self.busy_hooks & 1 << hook as u32 == 0
    }

    #[inline]
    pub(crate) fn stages(&self, hook: Hook) -> &[[u32; 3]] {
        self.list(self.words[hook as usize])
    }

    pub(crate) fn tracked_families(&self) -> u32 {
        self.words[TRACKED_FAMILIES]
    }

    /// A bit for each optional part of the key that some rule reads.
    #[inline]
    pub(crate) fn key_parts(&self) -> u32 {
        self.words[KEY_PARTS]
    }

    pub(crate) fn bucket_count(&self) -> usize {
        self.words[BUCKET_COUNT] as usize
    }

    pub(crate) fn meters(&self) -> &[[u32; 3]] {
        self.list(self.words[METERS])
    }

    /// Each counter's line, and its file if that is an included one.
    pub(crate) fn counters(&self) -> impl ExactSizeIterator<Item = (u32, Text<'_>)> {
        let (lines, files) = (self.list(self.words[COUNTER_LINES]), self.list(self.words[COUNTER_FILES]));
        lines.iter().zip(files).map(|(&[line], &[file])| (line, self.text(file)))
    }

    pub(crate) fn interfaces(&self) -> &[[u32; 4]] {
        self.list(self.words[INTERFACES])
    }

    pub(crate) fn vlans(&self) -> &[[u32; 2]] {
        self.list(self.words[VLANS])
    }

    /// Empty if there is no such port.
    pub(crate) fn interface_name(&self, port: u8) -> Text<'_> {
        self.list(self.words[INTERFACE_NAMES]).get(usize::from(port)).map_or(Text(&[]), |&[at]| self.text(at))
    }

    pub(crate) fn routes(&self) -> &[[u32; 11]] {
        self.list(self.words[ROUTES])
    }

    /// The position of the chain's first rule after `after` that the key matches.
    #[inline(always)]
    pub(crate) fn next_match(&self, chain: u32, key: &Key, after: u32) -> Option<u32> {
        let mut first = u32::MAX;
        for &[mut reference] in self.list(chain) {
            while reference & 1 == 0 {
                let node = &self.words[reference as usize / 2..];
                let byte = usize::from(key[node[0] as usize]);
                let word = node[1 + byte / 16];
                let begun = (word >> 16) + (word & ((2 << (byte % 16)) - 1)).count_ones();
                reference = node[16 + begun as usize];
            }
            if let Some(&[rule]) = self.list(reference / 2).iter().find(|it| it[0] > after) {
                first = first.min(rule);
            }
        }
        (first != u32::MAX).then_some(first)
    }
}
