use super::*;
use unikiln_hal::{PAGE_BYTES, memory_use};

const BASE: usize = 0x4000_0000;
const PAGES: usize = 48;

/// A page's protection and first byte, if it is mapped.
type Model = [Option<(usize, u8)>; PAGES];

fn change(k: &mut Kernel, model: &mut Model, random: &mut fastrand::Rng) {
    let first = random.usize(..PAGES);
    let pages = &mut model[first..random.usize(first + 1..=PAGES.min(first + 8))];
    let (address, bytes) = (BASE + first * PAGE_BYTES, pages.len() * PAGE_BYTES);
    let protection = [0, PROT_READ as usize, READ_WRITE, READ_WRITE][random.usize(..4)];
    let whole = if pages.contains(&None) { Err(Errno::ENOMEM) } else { Ok(0) };
    match random.u8(..8) {
        0 => {
            assert_eq!(k.call(__NR_mmap, &[address, bytes, protection, FIXED]), Ok(address));
            pages.fill(Some((protection, 0)));
        }
        1 => {
            assert_eq!(k.call(__NR_munmap, &[address, bytes]), Ok(0));
            pages.fill(None);
        }
        2 => {
            assert_eq!(k.call(__NR_mprotect, &[address, bytes, protection]), whole);
            pages.iter_mut().map_while(Option::as_mut).for_each(|page| page.0 = protection);
        }
        3 => {
            assert_eq!(k.call(__NR_madvise, &[address, bytes, MADV_DONTNEED as usize]), whole);
            pages.iter_mut().flatten().for_each(|page| page.1 = 0);
        }
        _ => {
            let (value, page) = (random.u8(1..), pages[0].as_mut().filter(|page| page.0 == READ_WRITE));
            assert_eq!(k.write(address, value).is_ok(), page.map(|page| page.1 = value).is_some());
        }
    }
}

fn check(k: &mut Kernel, model: &Model) {
    for (index, page) in model.iter().enumerate() {
        let expected = page.filter(|page| page.0 != 0).map(|page| page.1).ok_or(Errno::EFAULT);
        assert_eq!(k.read::<u8>(BASE + index * PAGE_BYTES), expected, "page {index}");
    }
    let runs =
        model.chunk_by(|a, b| a.map(|page| page.0) == b.map(|page| page.0)).filter(|run| run[0].is_some());
    assert_eq!(k.memory().regions.len(), 1 + runs.count(), "neighbours that are alike are one region");
}

#[test]
fn random_changes_in_a_parent_and_its_child_match_a_model_and_leak_nothing() {
    for seed in 0..40 {
        let (k, mut random, mut model) = (boot(), fastrand::Rng::with_seed(seed), [None; PAGES]);
        let (parent, free) = (k.settle(), memory_use().free_pages);
        (0..100).for_each(|_| change(k, &mut model, &mut random));
        let mut sides = [(parent, model), (k.call(__NR_fork, &[]).unwrap(), model)];
        for _ in 0..200 {
            let (tid, model) = &mut sides[random.usize(..2)];
            k.switch_to(*tid);
            change(k, model, &mut random);
            check(k, model);
        }
        k.switch_to(sides[1].0);
        k.call(__NR_exit_group, &[0]).unwrap();
        k.switch_to(parent);
        k.call(__NR_munmap, &[BASE, PAGES * PAGE_BYTES]).unwrap();
        assert_eq!(memory_use().free_pages, free, "seed {seed}");
    }
}

#[test]
fn a_fork_copies_only_the_pages_that_are_written() {
    let k = boot();
    k.call(__NR_mmap, &[BASE, 100 * PAGE_BYTES, READ_WRITE, FIXED | MAP_POPULATE as usize]).unwrap();
    let free = memory_use().free_pages;
    k.call(__NR_fork, &[]).unwrap();
    assert_eq!(memory_use().free_pages, free);
    k.write(BASE, 1_u8).unwrap();
    assert_eq!(memory_use().free_pages, free - 1);
}
