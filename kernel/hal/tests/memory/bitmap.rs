//! The bitmap, against a list of booleans.

use crate::metal::memory::bitmap::Bitmap;
use fastrand::Rng;

const PAGES: usize = 1000;

fn first_run(is_free: &[bool], count: usize, step: usize) -> Option<usize> {
    is_free.windows(count).step_by(step).position(|run| !run.contains(&false)).map(|index| index * step)
}

#[test]
fn gives_only_free_pages_and_fails_only_if_there_are_none() {
    for seed in 0..20 {
        let mut random = Rng::with_seed(seed);
        let mut bitmap = Bitmap::new(vec![usize::MAX; Bitmap::words_for(PAGES)].leak());
        bitmap.give_run(3..PAGES);
        let mut is_free: Vec<bool> = (0..PAGES).map(|page| page >= 3).collect();
        let mut taken = Vec::new();
        for _ in 0..3000 {
            let (start, count) = match random.u8(0..9) {
                0..2 => {
                    let page = bitmap.take();
                    assert_eq!(page, first_run(&is_free, 1, 1), "the lowest goes first");
                    (page, 1)
                }
                2..4 => {
                    let count = if random.bool() { random.usize(1..10) } else { random.usize(1..200) };
                    let start = bitmap.take_run(count);
                    assert_eq!(start.is_some(), first_run(&is_free, count, 1).is_some(), "seed {seed}");
                    (start, count)
                }
                4 => {
                    let start = bitmap.take_aligned(128);
                    assert_eq!(start, first_run(&is_free, 128, 128));
                    (start, 128)
                }
                _ if taken.is_empty() => continue,
                _ => {
                    let run: std::ops::Range<usize> = taken.swap_remove(random.usize(..taken.len()));
                    is_free[run.clone()].fill(true);
                    if random.bool() {
                        bitmap.give_run(run)
                    } else {
                        run.for_each(|page| bitmap.give(page))
                    }
                    continue;
                }
            };
            if let Some(start) = start {
                assert!(!is_free[start..start + count].contains(&false), "seed {seed}");
                is_free[start..start + count].fill(false);
                taken.push(start..start + count);
            }
        }
    }
}
