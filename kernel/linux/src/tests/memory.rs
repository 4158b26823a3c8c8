use super::*;
use unikiln_hal::{PAGE_BYTES, memory_use};

const BASE: usize = 0x4000_0000;
const PAGES: usize = 48;

/// A page's protection and first byte, if it is mapped.
type Model = [Option<(usize, u8)>; PAGES];

fn change(machine: &mut Machine, model: &mut Model, random: &mut fastrand::Rng) {
    let first = random.usize(..PAGES);
    let pages = &mut model[first..random.usize(first + 1..=PAGES.min(first + 8))];
    let (address, bytes) = (BASE + first * PAGE_BYTES, pages.len() * PAGE_BYTES);
    let protection = [0, PROT_READ as usize, READ_WRITE, READ_WRITE][random.usize(..4)];
    let whole = if pages.contains(&None) { Err(Errno::ENOMEM.into()) } else { Ok(0) };
    match random.u8(..8) {
        0 => {
            assert_eq!(machine.call(__NR_mmap, &[address, bytes, protection, FIXED]), Ok(address));
            pages.fill(Some((protection, 0)));
        }
        1 => {
            assert_eq!(machine.call(__NR_munmap, &[address, bytes]), Ok(0));
            pages.fill(None);
        }
        2 => {
            assert_eq!(machine.call(__NR_mprotect, &[address, bytes, protection]), whole);
            pages.iter_mut().map_while(Option::as_mut).for_each(|page| page.0 = protection);
        }
        3 => {
            assert_eq!(machine.call(__NR_madvise, &[address, bytes, MADV_DONTNEED as usize]), whole);
            pages.iter_mut().flatten().for_each(|page| page.1 = 0);
        }
        _ => {
            let (value, page) = (random.u8(1..), pages[0].as_mut().filter(|page| page.0 == READ_WRITE));
            assert_eq!(machine.write(address, value).is_ok(), page.map(|page| page.1 = value).is_some());
        }
    }
}

fn check(machine: &mut Machine, model: &Model) {
    for (index, page) in model.iter().enumerate() {
        let expected = page.filter(|page| page.0 != 0).map(|page| page.1).ok_or(Errno::EFAULT);
        assert_eq!(machine.read::<u8>(BASE + index * PAGE_BYTES), expected, "page {index}");
    }
    let runs =
        model.chunk_by(|a, b| a.map(|page| page.0) == b.map(|page| page.0)).filter(|run| run[0].is_some());
    assert_eq!(
        machine.memory.lock().regions().len(),
        1 + runs.count(),
        "neighbours that are alike are one region"
    );
}

rusty_fork_test! {
    #[test]
    fn random_changes_in_a_parent_and_its_child_match_a_model_and_leak_nothing() {
        let machine = &mut boot();
        // The first read of an untouched page makes the page of zeros, which stays.
        machine.read::<u8>(SCRATCH).unwrap();
        for seed in 0..40 {
            let (mut random, mut model) = (fastrand::Rng::with_seed(seed), [None; PAGES]);
            let (parent, free) = (machine.settle(), memory_use().free_pages);
            (0..100).for_each(|_| change(machine, &mut model, &mut random));
            let mut sides = [(parent, model), (machine.call(__NR_fork, &[]).unwrap(), model)];
            for _ in 0..200 {
                let (tid, model) = &mut sides[random.usize(..2)];
                machine.switch_to(*tid);
                change(machine, model, &mut random);
                check(machine, model);
            }
            machine.switch_to(sides[1].0);
            machine.call(__NR_exit_group, &[0]).unwrap();
            machine.switch_to(parent);
            machine.call(__NR_munmap, &[BASE, PAGES * PAGE_BYTES]).unwrap();
            assert_eq!(memory_use().free_pages, free, "seed {seed}");
        }
    }

    #[test]
    fn a_fork_copies_only_the_pages_that_are_written() {
        let mut machine = boot();
        machine.call(__NR_mmap, &[BASE, 100 * PAGE_BYTES, READ_WRITE, FIXED | MAP_POPULATE as usize]).unwrap();
        let free = memory_use().free_pages;
        machine.call(__NR_fork, &[]).unwrap();
        assert_eq!(memory_use().free_pages, free);
        machine.write(BASE, 1_u8).unwrap();
        assert_eq!(memory_use().free_pages, free - 1);
    }
}
