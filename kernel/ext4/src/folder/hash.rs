//! The hash by which a folder's index orders names: half MD4, which is MD4's rounds over 32 bytes instead of 64.

use crate::layout::Layout;

const MD4_START: [u32; 4] = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476];

/// For each round: its constant, the order in which it takes the words, and its rotations.
const ROUNDS: [(u32, [usize; 8], [u32; 4]); 3] = [
    (0, [0, 1, 2, 3, 4, 5, 6, 7], [3, 7, 11, 19]),
    (0x5a82_7999, [1, 3, 5, 7, 0, 2, 4, 6], [3, 5, 9, 13]),
    (0x6ed9_eba1, [3, 7, 2, 6, 1, 5, 0, 4], [3, 9, 11, 15]),
];

/// A name's place in a listing: 31 bits of the hash that the index uses, above 32 more bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub u64);

impl Key {
    /// Even. An index sets the low bit where a hash continues from the block before.
    pub fn hash(self) -> u32 {
        ((self.0 >> 32) as u32) << 1
    }

    pub fn of(layout: &Layout, name: &[u8]) -> Self {
        let mut state = if layout.hash_seed == [0; 4] { MD4_START } else { layout.hash_seed };
        for start in (0..name.len()).step_by(32) {
            let rest = &name[start..];
            let mut words = [rest.len() as u32 * 0x0101_0101; 8];
            for (index, &byte) in rest.iter().take(32).enumerate() {
                let value = if layout.hashes_unsigned { byte.into() } else { byte as i8 as u32 };
                words[index / 4] = (words[index / 4] << 8).wrapping_add(value);
            }
            mix(&mut state, &words);
        }
        // The highest hash stands for a folder's end, and the lowest keys for `.` and `..`.
        Self((u64::from((state[1] >> 1).min(0x7fff_fffe)) << 32 | u64::from(state[2])).max(2))
    }
}

fn mix(state: &mut [u32; 4], words: &[u32; 8]) {
    let [mut a, mut b, mut c, mut d] = *state;
    for (round, (constant, order, rotations)) in ROUNDS.iter().enumerate() {
        for (step, &word) in order.iter().enumerate() {
            let mixed = [b & c | !b & d, b & c | b & d | c & d, b ^ c ^ d][round];
            let sum = a.wrapping_add(mixed).wrapping_add(words[word]).wrapping_add(*constant);
            (a, b, c, d) = (d, sum.rotate_left(rotations[step % 4]), b, c);
        }
    }
    state.iter_mut().zip([a, b, c, d]).for_each(|(word, added)| *word = word.wrapping_add(added));
}
