//! Page tables: the real ones against the simulated ones, and the order of flushing and freeing.

use crate::frames::exhaust;
use crate::metal::cpu::instructions::FORGOTTEN;
use crate::metal::memory::page_table::PageTable;
use crate::metal::memory::{self, IMAGE, free_pages, machine, root};
use crate::{Access, Backing, Frame, LARGE_PAGE_BYTES, PAGE_BYTES, Protection, USER_END};
use fastrand::Rng;
use std::ops::Range;
use unikiln_hal as simulated;

const WRITE: Protection = Protection::READ_WRITE;
/// The pages in use straddle a boundary between tables at every level.
const AREA: Range<usize> = (1 << 39) - 2 * LARGE_PAGE_BYTES..(1 << 39) + 2 * LARGE_PAGE_BYTES;

fn pages(range: Range<usize>) -> impl Iterator<Item = usize> {
    range.step_by(PAGE_BYTES)
}

fn filled(range: Range<usize>) -> PageTable {
    let mut table = PageTable::new().unwrap();
    pages(range).for_each(|page| table.map(page, Backing::Frame(Frame::zeroed().unwrap()), WRITE).unwrap());
    table
}

/// A real table and a simulated one, to which the same things are done.
struct Pair(PageTable, simulated::PageTable);

impl Pair {
    fn new() -> Self {
        Self(PageTable::new().unwrap(), simulated::PageTable::new().unwrap())
    }

    fn change(&mut self, random: &mut Rng) {
        let step = if random.u8(..4) == 0 { LARGE_PAGE_BYTES } else { PAGE_BYTES };
        let at = random.usize(AREA) / step * step;
        let range = at..AREA.end.min(at + random.usize(..if step == PAGE_BYTES { 300 } else { 3 }) * step);
        let protection = Protection::from_bits([0, 1, 3, 3, 5, 7][random.usize(..6)]);
        let (Self(real, model), mark) = (self, [random.u8(1..)]);
        match random.u8(..8) {
            0 => {
                for page in pages(range) {
                    real.map(page, Backing::Frame(Frame::from_bytes(&mark).unwrap()), protection).unwrap();
                    let frame = simulated::Frame::from_bytes(&mark).unwrap();
                    model.map(page, simulated::Backing::Frame(frame), protection).unwrap();
                }
            }
            1 => {
                // SAFETY: nothing writes to the image.
                let image = unsafe { memory::bytes(IMAGE.start..IMAGE.start + PAGE_BYTES) };
                real.map(at, Backing::Image(image), protection).unwrap();
                model.map(at, simulated::Backing::Image(image), protection).unwrap();
            }
            2 => {
                let end = real.map_zeroed(range, protection).unwrap();
                assert_eq!(model.map_zeroed(at..end, protection), Ok(end));
            }
            3 => {
                let large = at / LARGE_PAGE_BYTES * LARGE_PAGE_BYTES;
                if real.map_large(large) {
                    let end = large + LARGE_PAGE_BYTES;
                    assert_eq!(model.map_zeroed(large..end, WRITE), Ok(end));
                } else if random.u8(..4) == 0 && real.collapse(large) {
                    for page in pages(large..large + LARGE_PAGE_BYTES) {
                        model.map_zeroed(page..page + PAGE_BYTES, WRITE).unwrap();
                        model.copy_on_write(page, WRITE).unwrap();
                    }
                }
            }
            4 => _ = (real.unmap(range.clone()), model.unmap(range)),
            5 => _ = (real.restrict(range.clone(), protection), model.restrict(range, protection)),
            6 => {
                for page in pages(range) {
                    assert_eq!(real.copy_on_write(page, WRITE), model.copy_on_write(page, WRITE));
                    if let (Some(Backing::Frame(a)), Some(simulated::Backing::Frame(b))) =
                        (real.get(page), model.get(page))
                    {
                        _ = (a.write(0, &mark), b.write(0, &mark));
                    }
                }
            }
            _ => {
                let to = random.usize(AREA.start..=AREA.end - range.len()) / step * step;
                if to + range.len() <= at || range.end <= to {
                    assert_eq!(real.relocate(range.clone(), to), model.relocate(range, to));
                }
            }
        }
    }

    fn fork(&mut self) -> Self {
        let (mut child, middle) = (Self::new(), AREA.start + 700 * PAGE_BYTES);
        let ranges = [AREA.start..middle, middle + PAGE_BYTES..AREA.end];
        self.0.share(ranges.clone(), &mut child.0).unwrap();
        self.1.share(ranges, &mut child.1).unwrap();
        child
    }

    fn compare_rights(&self) {
        assert_eq!(self.0.resident_pages(), self.1.resident_pages());
        for page in pages(AREA) {
            assert_eq!(self.0.holds(page), self.1.holds(page));
            for access in [Access::Read, Access::Write, Access::Execute] {
                assert_eq!(self.0.allows(page, access), self.1.allows(page, access), "{access:?}");
            }
        }
    }

    /// This splits the large pages.
    fn compare_contents(&mut self) {
        for page in pages(AREA) {
            match (self.0.get(page), self.1.get(page)) {
                (Some(Backing::Frame(a)), Some(simulated::Backing::Frame(b))) => {
                    let (mut real, mut model) = ([0], [0]);
                    _ = (a.read(0, &mut real), b.read(0, &mut model));
                    assert_eq!((real, a.references()), (model, b.references()));
                }
                (Some(Backing::Image(a)), Some(simulated::Backing::Image(b))) => assert!(std::ptr::eq(a, b)),
                (real, model) => assert!(real.is_none() && model.is_none()),
            }
        }
    }
}

#[test]
fn random_changes_agree_with_the_simulated_table_and_leak_nothing() {
    let _machine = machine();
    for seed in 0..12 {
        let (before, mut random) = (free_pages(), Rng::with_seed(seed));
        let mut pairs = [Pair::new(), Pair::new(), Pair::new()];
        for step in 1..=150 {
            let index = random.usize(..3);
            if random.u8(..30) == 0 {
                pairs[(index + 1) % 3] = pairs[index].fork();
            }
            pairs[index].change(&mut random);
            pairs[index].compare_rights();
            if step % 50 == 0 && seed % 2 == 0 {
                pairs.iter_mut().for_each(Pair::compare_contents);
            }
        }
        drop(pairs);
        assert_eq!(free_pages(), before, "seed {seed}");
    }
}

#[test]
fn the_first_and_the_last_page_can_be_used_and_are_freed() {
    let _machine = machine();
    let before = free_pages();
    let mut table = filled(USER_END - PAGE_BYTES..USER_END);
    table.relocate(USER_END - PAGE_BYTES..USER_END, 0).unwrap();
    assert!(table.allows(0, Access::Write) && !table.holds(USER_END - 1));
    drop(table);
    assert_eq!(free_pages(), before);
}

#[test]
fn a_tally_belongs_to_one_span_and_starts_again_when_that_changes() {
    let _machine = machine();
    let mut table = filled(LARGE_PAGE_BYTES - 2 * PAGE_BYTES..LARGE_PAGE_BYTES + PAGE_BYTES);
    let addresses = [0, PAGE_BYTES, LARGE_PAGE_BYTES, 2 * LARGE_PAGE_BYTES];
    assert_eq!(addresses.map(|address| table.tally(address)), [1, 2, 1, 0]);
    table.unmap(LARGE_PAGE_BYTES - PAGE_BYTES..LARGE_PAGE_BYTES);
    assert_eq!(addresses.map(|address| table.tally(address)), [1, 2, 2, 0]);
    assert!(table.collapse(0) && table.tally(0) == 0);
}

#[test]
fn running_out_of_memory_loses_no_page() {
    let _machine = machine();
    let before = free_pages();
    let range = (1 << 30) - PAGE_BYTES..(1 << 30) + PAGE_BYTES;
    for spare in 0..5 {
        let (mut table, mut child) = (filled(range.clone()), PageTable::new().unwrap());
        let mut frames = exhaust();
        frames.truncate(frames.len() - spare);
        assert!(table.relocate(range.clone(), range.start + (1 << 40)).is_err());
        assert!(table.share([range.clone()], &mut child).is_err());
        assert!(table.resident_pages() == 2 && pages(range.clone()).all(|page| table.holds(page)));
    }
    assert_eq!(free_pages(), before);
}

#[test]
fn this_cpu_forgets_each_page_that_changes() {
    let _machine = machine();
    let mut table = filled(0..100 * PAGE_BYTES);
    table.handle().activate();
    FORGOTTEN.take();
    table.unmap(0..2 * PAGE_BYTES);
    assert_eq!(FORGOTTEN.take(), [Some(0), Some(PAGE_BYTES)]);
    table.map(2 * PAGE_BYTES, Backing::Frame(Frame::zeroed().unwrap()), WRITE).unwrap();
    assert_eq!(FORGOTTEN.take(), [Some(2 * PAGE_BYTES)]);
    table.restrict(0..100 * PAGE_BYTES, Protection::READ);
    assert_eq!(FORGOTTEN.take(), [None]);
}

#[test]
fn a_handle_outlives_its_table_and_keeps_only_the_root() {
    let _machine = machine();
    let before = free_pages();
    let handle = filled(0..100 * PAGE_BYTES).handle();
    handle.activate();
    drop(handle);
    assert_eq!(free_pages(), before - 1);
    root::switch_to(None);
    assert_eq!(free_pages(), before);
}

#[cfg(feature = "smp")]
mod on_another_cpu {
    use super::*;
    use crate::metal::memory::become_cpu;
    use crate::metal::smp::{ON_FLUSH, Stale};
    use std::sync::mpsc;

    /// Runs `change` while CPU 1 has the table loaded. Returns what `look` saw at each flush of that CPU.
    fn watch<T: 'static>(
        table: PageTable,
        look: impl Fn(Stale) -> T + 'static,
        change: impl FnOnce(PageTable),
    ) -> Vec<T> {
        become_cpu(1);
        table.handle().activate();
        become_cpu(0);
        let (sender, seen) = mpsc::channel();
        ON_FLUSH.set(Some(Box::new(move |cpus, stale| {
            assert_eq!(cpus, 1 << 1);
            sender.send(look(stale)).unwrap();
        })));
        change(table);
        ON_FLUSH.take();
        become_cpu(1);
        root::switch_to(None);
        memory::frame::has_room_for(usize::MAX);
        become_cpu(0);
        seen.iter().collect()
    }

    #[test]
    fn no_page_is_freed_before_the_flush() {
        let _machine = machine();
        for count in [1, 127, 128, 129, 500] {
            let table = filled(0..500 * PAGE_BYTES);
            let before = free_pages();
            let seen = watch(
                table,
                |_| free_pages(),
                |mut table| {
                    table.unmap(0..count * PAGE_BYTES);
                    assert_eq!(free_pages(), before + count);
                    ON_FLUSH.take();
                },
            );
            assert_eq!(seen, [before], "{count} pages");
        }
    }

    #[test]
    fn a_dropped_table_frees_its_own_pages_only_after_waking_that_cpu() {
        let _machine = machine();
        let start = free_pages();
        let table = filled(0..10 * PAGE_BYTES);
        let before = free_pages();
        let seen = watch(table, |stale| (stale == Stale::Tables, free_pages()), drop);
        assert_eq!(seen, [(false, before), (true, before)]);
        assert_eq!(free_pages(), start);
    }

    #[test]
    fn a_copied_page_appears_only_after_the_old_one_is_gone() {
        let _machine = machine();
        let (mut table, mut child) = (filled(0..PAGE_BYTES), PageTable::new().unwrap());
        table.share(std::iter::once(0..PAGE_BYTES), &mut child).unwrap();
        let handle = table.handle();
        let copy = |mut table: PageTable| {
            assert_eq!(table.copy_on_write(0, WRITE), Ok(true));
            assert!(table.allows(0, Access::Write));
            ON_FLUSH.take();
        };
        assert_eq!(watch(table, move |_| memory::entry_for(&handle, 0), copy), [0]);
        // The page is now the child's alone, and making it writable needs no flush.
        assert_eq!(watch(child, |_| (), copy), []);
    }

    #[test]
    fn a_fork_flushes_once() {
        let _machine = machine();
        let seen = watch(
            filled(0..400 * PAGE_BYTES),
            |_| (),
            |mut table| {
                let ranges = pages(0..400 * PAGE_BYTES).map(|page| page..page + PAGE_BYTES);
                table.share(ranges, &mut PageTable::new().unwrap()).unwrap();
                ON_FLUSH.take();
            },
        );
        assert_eq!(seen.len(), 1);
    }
}
