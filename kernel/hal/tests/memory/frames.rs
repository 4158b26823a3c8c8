//! The frame allocator, its reserve, and counted frames.

use crate::metal::memory::frame::{has_room, memory_use};
use crate::metal::memory::{IMAGE, RAM, free_pages, machine, on_each_cpu};
use crate::{Frame, PAGE_BYTES};
use std::collections::BTreeSet;

/// Takes all that a program could.
pub fn exhaust() -> Vec<Frame> {
    std::iter::from_fn(|| Frame::zeroed().ok()).collect()
}

#[test]
fn programs_get_each_free_page_once_and_none_of_the_reserve() {
    let _machine = machine();
    let before = free_pages();
    let frames = exhaust();
    assert_eq!(free_pages(), memory_use().total_pages / 64 / 2 * 2);
    assert!(!has_room());
    let pages: BTreeSet<usize> = frames.iter().map(Frame::physical).collect();
    assert_eq!(pages.len(), frames.len());
    for page in pages {
        assert!(RAM.iter().any(|ram| ram.start <= page && page + PAGE_BYTES <= ram.end), "{page:#x}");
        assert!(page >= 2 * PAGE_BYTES && !IMAGE.contains(&page), "{page:#x}");
    }
    drop(frames);
    assert!(has_room());
    assert_eq!(free_pages(), before);
}

#[test]
fn a_new_frame_shows_nothing_of_its_last_owner() {
    let _machine = machine();
    Frame::zeroed().unwrap().fill(0..PAGE_BYTES, 7);
    let mut frame = Frame::from_bytes(&[1, 2]).unwrap();
    let (start, rest) = frame.bytes_mut().unwrap().split_at(2);
    assert!(start == [1, 2] && rest == [0; PAGE_BYTES - 2]);
    drop(frame);
    assert_eq!(Frame::zeroed().unwrap().bytes_mut().unwrap(), &[0; PAGE_BYTES]);
}

#[test]
fn only_a_lone_reference_reaches_the_bytes() {
    let _machine = machine();
    let mut frame = Frame::zeroed().unwrap();
    let clone = frame.clone();
    assert!(frame.bytes_mut().is_none());
    drop(clone);
    assert!(frame.bytes_mut().is_some());
}

#[test]
#[should_panic(expected = "passes the end of a frame")]
fn a_copy_cannot_pass_the_end() {
    let _machine = machine();
    Frame::zeroed().unwrap().write(PAGE_BYTES - 1, &[0; 2]);
}

#[test]
fn cpus_share_and_free_frames_at_once() {
    let _machine = machine();
    let before = free_pages();
    let passed = std::sync::Mutex::new(Vec::new());
    on_each_cpu(|cpu| {
        let mut random = fastrand::Rng::with_seed(cpu as u64);
        for round in 0..100_u32 {
            let mark = (round << 8 | cpu as u32).to_le_bytes();
            let own: Vec<Frame> =
                (0..random.usize(..300)).map(|_| Frame::from_bytes(&mark).unwrap()).collect();
            let others = std::mem::replace(&mut *passed.lock().unwrap(), own.clone());
            drop(others);
            for frame in own {
                let mut found = [0; 4];
                frame.read(0, &mut found);
                assert_eq!(found, mark);
            }
        }
    });
    drop(passed);
    assert_eq!(free_pages(), before);
}
