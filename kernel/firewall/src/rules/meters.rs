//! Sets that packets change: nftables' dynamic sets and meters, and iptables' `hashlimit`, `connlimit` and `recent`.
//!
//! A meter has a bounded number of elements. One that has expired counts as absent, and is swept out when room is needed.

use alloc::vec::Vec;

use hashbrown::HashTable;
use siphasher::sip::SipHasher13;

use super::{
    Program, Run,
    key::Key,
    steps::{Halt, ensure, matches_rate},
};
use crate::{
    SECOND,
    bucket::Bucket,
    packet::NO_PORT,
    tracking::{Tracker, Tuple},
};

type MeterKey = [u8; 40];

/// With the table's spare room, and two connections.
const ELEMENT_BYTES: usize = 2 * size_of::<Element>() + 2 * size_of::<Tuple>();
/// How many of an element's connections are remembered beyond its limit.
const SPARE_CONNECTIONS: usize = 64;
const MILLISECOND: u64 = SECOND / 1000;

/// What a step does with its meter, as formats/firewall/writer.ts numbers it.
const HAS: u32 = 0;
const LACKS: u32 = 1;
const ADD: u32 = 2;
const REQUIRE: u32 = 4;
const DELETE: u32 = 5;
/// The same, for `recent`.
const SET: u32 = 0;
const UPDATE: u32 = 2;
const REMOVE: u32 = 3;

struct Element {
    key: MeterKey,
    expires_at: u64,
    /// The operands of the step that made it, whose limits it keeps. 0 if it has none.
    maker: u32,
    bucket: Bucket,
    connections: Vec<Tuple>,
    /// For `recent`: when its last packets came, oldest first, and the last one's TTL.
    stamps: Vec<u64>,
    hop_limit: u8,
}

pub struct Meter {
    elements: HashTable<Element>,
    hasher: SipHasher13,
    size: usize,
    stamps: usize,
    /// How many more connections its elements may remember.
    connection_room: usize,
    sweep_at: u64,
}

fn expiry(timeout_ms: u32, now: u64) -> u64 {
    if timeout_ms == 0 { u64::MAX } else { now + u64::from(timeout_ms) * MILLISECOND }
}

/// The leading bits of some of the key's fields, each of which is an offset, a width and a number of bits.
fn key_of(fields: &[[u32; 3]], key: &Key) -> MeterKey {
    let (mut joined, mut len) = ([0; _], 0);
    for &[offset, width, bits] in fields {
        let is_v4_address = width == 16 && key[0] == 4;
        for (at, byte) in (0..).zip(&key[offset as usize..][..if is_v4_address { 4 } else { width as usize }])
        {
            joined[len] = byte & !u8::MAX.unbounded_shr(bits.saturating_sub(8 * at));
            len += 1;
        }
    }
    joined
}

impl Meter {
    pub fn new(
        program: &Program,
        &[size, stamps, initial]: &[u32; 3],
        hasher: SipHasher13,
        bytes: usize,
    ) -> Self {
        let (initial, stamps) = (program.list(initial), stamps as usize);
        let affordable = bytes / (ELEMENT_BYTES + 8 * stamps);
        let size = (size as usize).min(affordable).max(initial.len());
        let elements = HashTable::new();
        let mut meter = Self { elements, hasher, size, stamps, connection_room: 2 * affordable, sweep_at: 0 };
        for &[key, timeout_ms] in initial {
            let bytes = program.list::<1>(key);
            meter.insert(
                core::array::from_fn(|at| bytes.get(at).map_or(0, |it| it[0] as u8)),
                expiry(timeout_ms, 0),
                0,
            );
        }
        meter
    }

    fn find(&mut self, key: &MeterKey) -> Option<&mut Element> {
        self.elements.find_mut(self.hasher.hash(key), |it| it.key == *key)
    }

    fn remove(&mut self, key: &MeterKey) {
        if let Ok(entry) = self.elements.find_entry(self.hasher.hash(key), |it| it.key == *key) {
            self.connection_room += entry.remove().0.connections.len();
        }
    }

    /// Fails if the meter is full.
    fn insert(&mut self, key: MeterKey, expires_at: u64, maker: u32) -> Option<()> {
        self.remove(&key);
        let hash = |element: &Element| self.hasher.hash(&element.key);
        let (bucket, connections, mut stamps) = (Bucket::default(), Vec::new(), Vec::new());
        let has_room = self.elements.len() < self.size && self.elements.try_reserve(1, hash).is_ok();
        stamps.try_reserve_exact(self.stamps).ok().filter(|()| has_room)?;
        let element = Element { key, expires_at, maker, bucket, connections, stamps, hop_limit: 0 };
        self.elements.insert_unique(hash(&element), element, hash);
        Some(())
    }

    /// If room is short, takes out what has expired or whose connections have all ended. At most once a second.
    fn sweep(&mut self, tracker: &mut Tracker, now: u64) {
        if now < self.sweep_at || self.elements.len() < self.size && self.connection_room > 0 {
            return;
        }
        self.sweep_at = now + SECOND;
        self.elements.retain(|element| {
            let before = element.connections.len();
            element.connections.retain(|tuple| element.expires_at > now && tracker.is_open(tuple, now));
            self.connection_room += before - element.connections.len();
            element.expires_at > now && (before == 0 || !element.connections.is_empty())
        });
    }
}

/// A step on a dynamic set.
pub fn meter(run: &mut Run, operands: u32) -> Result<(), Halt> {
    let (&[index, fields, usage, timeout_ms], now) = (run.program.words(operands), run.now);
    let key = key_of(run.program.list(fields), &run.memory.key);
    let meter = &mut run.memory.meters[index as usize];
    let found = meter.find(&key).filter(|it| it.expires_at > now);
    match (usage, found) {
        (LACKS, found) => return ensure(found.is_none()),
        (DELETE, _) => {
            meter.remove(&key);
            return Ok(());
        }
        (HAS, None) => return Err(Halt::Rule),
        (HAS | ADD, Some(_)) => {}
        (_, Some(element)) => element.expires_at = expiry(timeout_ms, now),
        (_, None) => {
            meter.sweep(run.tracker, now);
            let when_full = if usage == REQUIRE { Halt::Packet } else { Halt::Rule };
            meter.insert(key, expiry(timeout_ms, now), operands).ok_or(when_full)?;
        }
    }
    let element = meter.find(&key).ok_or(Halt::Rule)?;
    // In iptables each rule says whether it matches above or below the rate. In nftables the element does.
    let limits = if usage == REQUIRE { operands } else { element.maker };
    if limits == 0 {
        return Ok(());
    }
    let &[_, _, _, _, rate, connection_test, most] = run.program.words(limits);
    let bytes = run.passage.packet.len;
    ensure(rate == 0 || matches_rate(run.program.words(rate), &mut element.bucket, bytes, now))?;
    if connection_test == 0 {
        return Ok(());
    }
    ensure(
        (count_connections(run, index as usize, &key, most as usize) > Some(most as usize))
            == (connection_test == 2),
    )
}

/// How many connections the element has open, with that of the packet in hand.
fn count_connections(run: &mut Run, index: usize, key: &MeterKey, most: usize) -> Option<usize> {
    let (meter, tracker, now) = (&mut run.memory.meters[index], &mut *run.tracker, run.now);
    let own = run.passage.link.map(|link| tracker.flow(link).tuples[0]);
    let room = meter.connection_room;
    let connections = &mut meter.find(key)?.connections;
    let before = connections.len();
    connections.retain(|tuple| Some(*tuple) != own && tracker.is_open(tuple, now));
    let others = connections.len();
    if room + before > others && others < most + SPARE_CONNECTIONS && connections.try_reserve(1).is_ok() {
        connections.extend(own);
    }
    meter.connection_room = room + before - connections.len();
    if room == 0 {
        meter.sweep(tracker, now);
    }
    Some(others + 1)
}

/// A step of `recent`. A full list forgets the address that it saw longest ago.
pub fn recent(run: &mut Run, operands: &[u32; 7]) -> Result<(), Halt> {
    let &[index, fields, usage, seconds, hits, is_negated, needs_same_ttl] = operands;
    let (key, now) = (key_of(run.program.list(fields), &run.memory.key), run.now);
    let meter = &mut run.memory.meters[index as usize];
    // A packet that is being forwarded has lost a hop already.
    let hop_limit =
        run.passage.packet.hop_limit.saturating_add((!run.passage.ports.contains(&NO_PORT)).into());
    if usage == SET && meter.find(&key).is_none() {
        let oldest = meter.elements.iter().min_by_key(|it| it.stamps.last().copied()).map(|it| it.key);
        if let Some(oldest) = oldest.filter(|_| meter.elements.len() >= meter.size) {
            meter.remove(&oldest);
        }
        meter.insert(key, u64::MAX, 0).ok_or(Halt::Packet)?;
    }
    let kept = meter.stamps;
    let Some(element) = meter.find(&key).filter(|it| needs_same_ttl == 0 || it.hop_limit == hop_limit) else {
        return ensure(is_negated != 0);
    };
    let is_recent = |&&stamp: &&u64| seconds == 0 || now - stamp <= u64::from(seconds) * SECOND;
    let is_hit = matches!(usage, SET | REMOVE)
        || element.stamps.iter().filter(is_recent).count() >= hits.max(1) as usize;
    let matches = is_hit != (is_negated != 0);
    if usage == SET || usage == UPDATE && matches {
        if element.stamps.len() == kept {
            element.stamps.remove(0);
        }
        element.stamps.push(now);
        element.hop_limit = hop_limit;
    } else if usage == REMOVE {
        meter.remove(&key);
    }
    ensure(matches)
}
