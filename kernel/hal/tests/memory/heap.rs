//! The heap: blocks do not overlap, memory goes back, and the reserve is for small blocks.

use crate::frames::exhaust;
use crate::metal::memory::frame::{has_room, memory_use};
use crate::metal::memory::heap::{Heap, has_just_refused};
use crate::metal::memory::{SCATTERED_BASE, free_pages, machine, on_each_cpu, slab};
use crate::{Frame, MAX_CPUS, PAGE_BYTES};
use std::alloc::{GlobalAlloc, Layout};

/// Full of one byte, which must still be there when it is freed.
struct Block {
    bytes: &'static mut [u8],
    align: usize,
    mark: u8,
}

impl Block {
    fn new(size: usize, align: usize) -> Option<Self> {
        // SAFETY: no size is zero, and the block is ours until it is dropped.
        let bytes = unsafe {
            let start = Heap.alloc(Layout::from_size_align(size, align).unwrap());
            std::ptr::slice_from_raw_parts_mut(start, size).as_mut()?
        };
        assert!(bytes.as_ptr().addr().is_multiple_of(align), "{size} bytes aligned to {align}");
        let mark = fastrand::u8(..);
        bytes.fill(mark);
        Some(Self { bytes, align, mark })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        assert!(self.bytes.iter().all(|&byte| byte == self.mark), "a block was overwritten");
        let layout = Layout::from_size_align(self.bytes.len(), self.align).unwrap();
        // SAFETY: it came from `alloc`, with that layout.
        unsafe { Heap.dealloc(self.bytes.as_mut_ptr(), layout) };
    }
}

/// What may stay behind for a size class: an empty slab, and the slabs of the blocks in each CPU's cache.
const KEPT_FOR_A_CLASS: usize = if MAX_CPUS == 1 { 1 } else { 1 + 3 * 32 };

#[test]
fn every_small_size_gets_the_least_class_that_fits_and_is_aligned() {
    for (size, align) in (1..2100).flat_map(|size| (0..8).map(move |shift| (size, 1 << shift))) {
        let class = slab::class(Layout::from_size_align(size, align).unwrap());
        let fits = |&bytes: &usize| bytes >= size && bytes.is_multiple_of(align) && align <= 64;
        let least = slab::SIZES.map(usize::from).into_iter().find(fits);
        assert_eq!(class.map(|class| slab::SIZES[class.index()].into()), least, "{size}, {align}");
    }
}

#[test]
fn blocks_of_all_sizes_stay_apart_as_cpus_pass_them_around() {
    let _machine = machine();
    let before = free_pages();
    let passed = std::sync::Mutex::new(Vec::new());
    on_each_cpu(|cpu| {
        let (mut random, mut own) = (fastrand::Rng::with_seed(cpu as u64), Vec::new());
        for _ in 0..30_000 {
            let most = [64, 64, 256, 256, 2100, 2100, 9000, 40_000][random.usize(..8)];
            let align = if random.u8(..16) == 0 { 1 << random.u32(..13) } else { 8 };
            own.push(Block::new(random.usize(1..most), align).unwrap());
            while random.usize(..1000) < own.len() {
                own.swap_remove(random.usize(..own.len()));
            }
            if random.u8(..) == 0 {
                std::mem::swap(&mut own, &mut passed.lock().unwrap());
            }
        }
    });
    drop(passed);
    assert!(free_pages() + slab::SIZES.len() * KEPT_FOR_A_CLASS >= before);
}

#[test]
fn memory_goes_back_when_blocks_are_freed() {
    let _machine = machine();
    for size in [200, 1500, PAGE_BYTES, 65_536, 3 << 20] {
        let before = free_pages();
        let mut blocks: Vec<Block> = (0..(30 << 20) / size).map(|_| Block::new(size, 8).unwrap()).collect();
        assert!(free_pages() < before - 7000);
        fastrand::Rng::with_seed(1).shuffle(&mut blocks);
        drop(blocks);
        assert!(free_pages() + KEPT_FOR_A_CLASS >= before, "blocks of {size} bytes");
    }
}

#[test]
fn a_large_block_needs_no_neighbouring_frames() {
    let _machine = machine();
    let mut frames = exhaust();
    frames.retain(|frame| frame.id() % 2 == 0);
    let before = free_pages();
    for _ in 0..3 {
        let block = Block::new(16 << 20, 8).unwrap();
        assert!(block.bytes.as_ptr().addr() >= SCATTERED_BASE);
        assert!(Block::new(16 << 20, 8).is_none());
    }
    assert_eq!(free_pages(), before);
}

#[test]
fn the_size_of_a_block_decides_how_much_of_the_reserve_it_may_take() {
    let _machine = machine();
    let all_of = |size| std::iter::from_fn(|| Block::new(size, 8)).collect::<Vec<_>>();
    let (mut frames, half) = (exhaust(), memory_use().total_pages / 128);
    assert!(Block::new(65_537, 8).is_none() && has_just_refused());
    assert!(Block::new(isize::MAX as usize - PAGE_BYTES, 8).is_none());
    let medium = all_of(65_536);
    assert!((half..half + 16).contains(&free_pages()));
    let small = (all_of(PAGE_BYTES), all_of(100));
    assert_eq!(free_pages(), 0);

    // What a program frees makes the reserve good first.
    frames.truncate(frames.len() - 10);
    assert!(!has_room() && Frame::zeroed().is_err());
    drop((medium, small));
    assert!(Block::new(PAGE_BYTES, 8).is_some() && !has_just_refused());
}
