//! The copies in assembly. They are this test program's `memcpy`, `memmove` and `memset` as well.

use crate::metal::memory::machine;
use crate::metal::memory::user::{
    compare_exchange_user_u32, copy_from_user, copy_to_user, load_user_u32, try_value_from_user,
    try_value_to_user,
};
use crate::{Fault, Frame, PAGE_BYTES, USER_END};
use std::arch::asm;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize, Ordering::Relaxed};

fn pattern(index: usize) -> u8 {
    (index % 251) as u8 + 1
}

#[test]
fn a_copy_moves_exactly_its_bytes() {
    let source: Vec<u8> = (0..400).map(pattern).collect();
    for (len, offset) in (0..300).flat_map(|len| (0..9).map(move |offset| (len, offset))) {
        let (mut written, mut read) = ([0; 400], [0; 400]);
        copy_to_user(written.as_mut_ptr().expose_provenance() + offset, &source[..len]).unwrap();
        copy_from_user(source.as_ptr().expose_provenance(), &mut read[offset..][..len]).unwrap();
        for index in 0..400 {
            let expected = if (offset..offset + len).contains(&index) { pattern(index - offset) } else { 0 };
            assert_eq!((written[index], read[index]), (expected, expected), "{len} bytes at {offset}");
        }
    }
}

#[test]
fn a_value_is_copied_whole_or_not_at_all() {
    let source: Vec<u8> = (0..24).map(pattern).collect();
    for len in 0..24 {
        let (mut written, mut read) = ([0; 24], [0; 24]);
        let has_routine = [4, 8, 12, 16].contains(&len);
        assert_eq!(try_value_to_user(written.as_mut_ptr().expose_provenance(), &source[..len]), has_routine);
        assert_eq!(try_value_from_user(source.as_ptr().expose_provenance(), &mut read[..len]), has_routine);
        let expected =
            core::array::from_fn(|index| if has_routine && index < len { pattern(index) } else { 0 });
        assert_eq!((written, read), (expected, expected), "{len} bytes");
    }
}

#[test]
fn no_access_reaches_the_upper_half() {
    let refusal = Fault { address: USER_END, end: USER_END };
    for address in [USER_END - 3, usize::MAX - 1, 0xffff_8000_0000_0000] {
        assert_eq!(copy_to_user(address, &[0; 4]), Err(refusal));
        assert!(!try_value_to_user(address, &[0; 4]) && !try_value_from_user(address, &mut [0; 4]));
        assert_eq!(load_user_u32(address), Err(refusal));
        assert_eq!(compare_exchange_user_u32(address, 0, 1), Err(refusal));
    }
}

#[test]
fn compare_exchange_stores_only_over_the_expected_value() {
    let word = AtomicU32::new(5);
    let address = word.as_ptr().expose_provenance();
    assert_eq!((compare_exchange_user_u32(address, 4, 9), word.load(Relaxed)), (Ok(5), 5));
    assert_eq!((compare_exchange_user_u32(address, 5, 9), word.load(Relaxed)), (Ok(5), 9));
}

static WATCHED: [AtomicU8; 200] = [const { AtomicU8::new(0) }; _];
static BYTES_STORED: AtomicUsize = AtomicUsize::new(0);
static STORES: AtomicUsize = AtomicUsize::new(0);

/// Runs after each instruction, and takes what it has stored.
extern "C" fn on_step(_: i32) {
    let stored = WATCHED.iter().filter(|byte| byte.swap(0, Relaxed) != 0).count();
    BYTES_STORED.fetch_add(stored, Relaxed);
    STORES.fetch_add(usize::from(stored != 0), Relaxed);
}

#[test]
fn each_byte_is_stored_once_and_a_word_in_one_piece() {
    // SAFETY: the handler touches only atomics.
    unsafe { libc::signal(libc::SIGTRAP, on_step as *const () as usize) };
    let (address, source) = (WATCHED.as_ptr().expose_provenance(), [1; 200]);
    for len in (0..70).chain([127, 128, 129, 199]) {
        // SAFETY: it sets the trap flag, which has this thread stepped through the copy.
        unsafe { asm!("pushfq", "or qword ptr [rsp], 0x100", "popfq") };
        let result = copy_to_user(address, &source[..len]);
        // SAFETY: it clears the flag.
        unsafe { asm!("pushfq", "and qword ptr [rsp], ~0x100", "popfq") };
        let (bytes, stores) = (BYTES_STORED.swap(0, Relaxed), STORES.swap(0, Relaxed));
        assert_eq!((result, bytes), (Ok(()), len));
        assert!(stores == 1 || ![1, 2, 4, 8].contains(&len), "{len} bytes took {stores} stores");
    }
}

#[test]
fn a_frame_is_copied_within_itself_in_either_direction() {
    let _machine = machine();
    let start: Vec<u8> = (0..PAGE_BYTES).map(pattern).collect();
    for (to, from, len) in [(0, 1, 300), (1, 0, 300), (7, 40, 31), (40, 30, 17), (0, 96, 4000), (96, 0, 4000)]
    {
        let mut frame = Frame::from_bytes(&start).unwrap();
        frame.copy_from(to, &frame, from..from + len);
        for (index, &byte) in frame.bytes_mut().unwrap().iter().enumerate() {
            assert_eq!(
                byte,
                pattern(if (to..to + len).contains(&index) { index - to + from } else { index })
            );
        }
    }
}
