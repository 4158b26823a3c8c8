//! A set of free pages, one bit each. Low pages go first, so the host backs little more memory than the guest has needed
//! at once, and freed neighbours form a run again with no work.

use core::ops::Range;

const BITS: usize = usize::BITS as usize;

pub struct Bitmap {
    /// A set bit is a free page.
    words: &'static mut [usize],
    /// Every word below this one is zero.
    first: usize,
    /// Where the search for a run starts: at the last one taken, or at a lower one given back since.
    recent: usize,
}

impl Bitmap {
    pub const fn empty() -> Self {
        Self { words: &mut [], first: 0, recent: 0 }
    }

    pub const fn words_for(pages: usize) -> usize {
        pages.div_ceil(BITS)
    }

    /// No page is free at first.
    pub fn new(words: &'static mut [usize]) -> Self {
        words.fill(0);
        Self { words, first: 0, recent: 0 }
    }

    #[inline]
    pub fn take(&mut self) -> Option<usize> {
        loop {
            let word = self.words.get_mut(self.first)?;
            if *word != 0 {
                let page = self.first * BITS + word.trailing_zeros() as usize;
                *word &= *word - 1;
                return Some(page);
            }
            self.first += 1;
        }
    }

    #[inline]
    pub fn give(&mut self, page: usize) {
        self.words[page / BITS] |= 1 << (page % BITS);
        self.first = self.first.min(page / BITS);
    }

    /// Takes `count` neighbouring pages, and returns the first.
    pub fn take_run(&mut self, count: usize) -> Option<usize> {
        let start = self.find_run(self.recent.max(self.first), count);
        let start = start.or_else(|| self.find_run(self.first, count))?;
        self.recent = start / BITS;
        self.flip(start..start + count);
        Some(start)
    }

    /// As `take_run`, but the run starts at a multiple of `count`, which must be one of 64.
    pub fn take_aligned(&mut self, count: usize) -> Option<usize> {
        let (words, skipped) = (count / BITS, self.first * BITS / count);
        let mut runs = self.words.chunks_exact(words).skip(skipped);
        let start = (skipped + runs.position(|run| run.iter().all(|&word| word == usize::MAX))?) * count;
        self.flip(start..start + count);
        Some(start)
    }

    /// None of the pages may be free already.
    pub fn give_run(&mut self, pages: Range<usize>) {
        self.first = self.first.min(pages.start / BITS);
        self.recent = self.recent.min(pages.start / BITS);
        self.flip(pages);
    }

    fn flip(&mut self, mut pages: Range<usize>) {
        while pages.start < pages.end {
            let (offset, left) = (pages.start % BITS, pages.end - pages.start);
            let count = left.min(BITS - offset);
            self.words[pages.start / BITS] ^= usize::MAX >> (BITS - count) << offset;
            pages.start += count;
        }
    }

    fn find_run(&self, from: usize, count: usize) -> Option<usize> {
        // How many free pages lie just below the word.
        let mut below = 0;
        for (index, &word) in self.words.iter().enumerate().skip(from) {
            if below + word.trailing_ones() as usize >= count {
                return Some(index * BITS - below);
            }
            // Each step keeps the bits at which a run of `length` starts.
            let (mut starts, mut length) = (if count < BITS { word } else { 0 }, 1);
            while starts != 0 && length < count {
                let step = length.min(count - length);
                starts &= starts >> step;
                length += step;
            }
            if starts != 0 {
                return Some(index * BITS + starts.trailing_zeros() as usize);
            }
            below = if word == usize::MAX { below + BITS } else { word.leading_ones() as usize };
        }
        None
    }
}
