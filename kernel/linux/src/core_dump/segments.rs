//! Which memory goes into a dump.

use super::Dump;
use crate::memory::regions::{Region, mark};
use crate::memory::{AddressSpace, page_start};
use crate::process::crash::Extent;
use crate::{Result, budget};
use alloc::vec::Vec;
use core::ops::Range;
use linux_raw_sys::general::SEEK_DATA;
use unikiln_hal::{Access, PAGE_BYTES, USER_END};

/// As many as an ELF header can count, beside that of the notes.
const MAX_SEGMENTS: usize = 0xfffd;
const BRIEF_STACK_BYTES: usize = 256 << 10;
const RED_ZONE_BYTES: usize = 128;

/// The bits of `coredump_filter`.
const ANONYMOUS_PRIVATE: u32 = 1;
const ANONYMOUS_SHARED: u32 = 2;
const FILE_PRIVATE: u32 = 4;
const FILE_SHARED: u32 = 8;
const ELF_HEADERS: u32 = 0x10;

pub(super) struct Segment {
    pub region: Region,
    /// How much of its start is in the dump.
    pub dumped_bytes: usize,
}

impl Segment {
    /// The first page from `from` on that is in the dump, and may hold more than zeros.
    pub fn next_page_in_use(&self, memory: &AddressSpace, from: usize) -> Option<usize> {
        let (region, end) = (&self.region, self.region.start + self.dumped_bytes);
        let Some(view) = &region.view else { return memory.lock().first_resident(from..end) };
        let offset = region.offset_of(from);
        let data = if region.is_shared() && !view.file.is_on_disk() {
            view.file.seek_in_memory(offset, SEEK_DATA)
        } else {
            (offset < view.file.size()).then_some(offset)
        };
        Some(from + page_start((data? - offset) as usize)).filter(|&page| page < end)
    }
}

impl Dump<'_> {
    pub(super) fn segments(&self, extent: Extent) -> Result<Vec<Segment>> {
        let (mut segments, mut from) = (Vec::new(), 0);
        let (vdso, stacks) = (self.memory.lock().layout.vdso, self.stack_tops());
        let filter = if extent == Extent::Whole { self.process.dump_filter.load() } else { ELF_HEADERS };
        loop {
            let Some(region) = self.memory.lock().regions().first_in(from..USER_END).cloned() else { break };
            from = region.end;
            if extent == Extent::Brief && region.view.is_none() && region.start != vdso {
                for stack in stacks.iter().filter(|_| !region.has(mark::DONT_DUMP)) {
                    let part = stack.start.max(region.start)..stack.end.min(region.end);
                    if !part.is_empty() {
                        budget::push(
                            &mut segments,
                            Segment { dumped_bytes: part.len(), region: region.part(part) },
                        )?;
                    }
                }
                continue;
            }
            let dumped_bytes =
                if region.start == vdso { PAGE_BYTES } else { self.dumped_bytes(&region, filter) };
            budget::push(&mut segments, Segment { region, dumped_bytes })?;
        }
        // The highest are kept, since the stacks are among them.
        segments.drain(..segments.len().saturating_sub(MAX_SEGMENTS));
        Ok(segments)
    }

    /// The innermost part of each stack that the crashed thread has frames on. They are in order, and do not overlap.
    fn stack_tops(&self) -> [Range<usize>; 2] {
        let own = self.crash.threads.first().map_or(0, |thread| thread.context.general.rsp);
        let other = self.crash.interrupted_stack.unwrap_or(own);
        let [low, high] = [own.min(other), own.max(other)]
            .map(|pointer| page_start(pointer.min(USER_END).saturating_sub(RED_ZONE_BYTES)));
        [low..high.min(low + BRIEF_STACK_BYTES), high..high + BRIEF_STACK_BYTES]
    }

    /// By Linux's rules. A file's pages can be had from the file, but its first page says which build it was.
    fn dumped_bytes(&self, region: &Region, filter: u32) -> usize {
        let is_whole = match &region.view {
            _ if region.has(mark::DONT_DUMP) => return 0,
            Some(view) if region.is_shared() => {
                filter & if view.file.stat().links == 0 { ANONYMOUS_SHARED } else { FILE_SHARED } != 0
            }
            Some(_) if filter & FILE_PRIVATE != 0 => true,
            _ => filter & ANONYMOUS_PRIVATE != 0 && self.memory.has_own_pages(region),
        };
        if is_whole {
            region.end - region.start
        } else if filter & ELF_HEADERS != 0 && starts_with_elf_header(region) {
            PAGE_BYTES
        } else {
            0
        }
    }
}

fn starts_with_elf_header(region: &Region) -> bool {
    let mut magic = [0; 4];
    let view = region.view.as_ref().filter(|view| view.offset == 0 && region.protection.allows(Access::Read));
    view.is_some_and(|view| view.file.read(0, &mut magic).is_ok()) && magic == *b"\x7fELF"
}
