//! The files that describe a process's memory.

use super::{Node, append, links::path_of};
use crate::file::buffers::Buffers;
use crate::memory::regions::{Inheritance, Region, mark};
use crate::memory::{AddressSpace, Mappings};
use crate::{Errno, Result, errno::ensure};
use alloc::{format, string::String, vec::Vec};
use core::{fmt::Write, ops::Range};
use unikiln_fs::split_device;
use unikiln_hal::{Access, PAGE_BYTES, USER_END};

/// The lines of `status`.
pub(super) fn write_sizes(text: &mut String, mappings: &mut Mappings) {
    let (resident, peak) = (mappings.resident_pages() * PAGE_BYTES, mappings.peak_pages() * PAGE_BYTES);
    let of_files = resident_in_files(mappings) * PAGE_BYTES;
    let sizes = [
        ("VmSize", mappings.mapped_bytes()),
        ("VmLck", mappings.locked_bytes(0..USER_END)),
        ("VmHWM", peak),
        ("VmRSS", resident),
        ("RssAnon", resident - of_files),
        ("RssFile", of_files),
        ("VmData", mappings.data_bytes()),
        ("VmStk", mappings.layout.stack.len()),
        ("VmSwap", 0),
    ];
    sizes.iter().for_each(|(name, bytes)| _ = writeln!(text, "{name}:\t{:8} kB", bytes / 1024));
}

/// The resident pages that are a file's own, and not copies that have been written to.
fn resident_in_files(mappings: &mut Mappings) -> usize {
    let (mut pages, mut from) = (0, 0);
    while let Some(region) = mappings.regions().first_in(from..USER_END).cloned() {
        if region.view.is_some() {
            let [resident, written] = mappings.count_pages(region.start..region.end);
            pages += if region.is_shared() { resident } else { resident - written };
        }
        from = region.end;
    }
    pages
}

pub(super) fn statm(node: Node) -> Result<Vec<u8>> {
    let [mapped, resident, shared, data] = node.process()?.memory().map_or([0; 4], |memory| {
        let mappings = &mut *memory.lock();
        let [mapped, data] = [mappings.mapped_bytes(), mappings.data_bytes() + mappings.layout.stack.len()];
        [mapped / PAGE_BYTES, mappings.resident_pages(), resident_in_files(mappings), data / PAGE_BYTES]
    });
    Ok(format!("{mapped} {resident} {shared} 0 0 {data} 0\n").into())
}

/// Says whether each page is present, and whether it is a file's. As for a user with no privilege, it names no frame.
pub(super) fn read_page_map(node: Node, start: u64, to: &mut Buffers) -> Result {
    const WORD_BYTES: usize = 8;
    const PRESENT: u64 = 1 << 63;
    const OF_FILE: u64 = 1 << 61;
    ensure((start as usize | to.len()).is_multiple_of(WORD_BYTES), Errno::EINVAL)?;
    let Some(memory) = node.process()?.memory() else { return Ok(0) };
    let pages = (start as usize / WORD_BYTES..USER_END / PAGE_BYTES).take(to.len() / WORD_BYTES);
    let mut done = 0;
    for page in pages.map(|index| index * PAGE_BYTES) {
        let mut mappings = memory.lock();
        let [resident, written] = mappings.count_pages(page..page + PAGE_BYTES);
        let region = mappings.regions().find(page);
        let is_of_file = region.is_some_and(|it| it.is_shared() || it.view.is_some() && written == 0);
        drop(mappings);
        let word = if resident == 0 { 0 } else { PRESENT | (u64::from(is_of_file) * OF_FILE) };
        if to.store(done, &word.to_le_bytes()).is_err() {
            break;
        }
        done += WORD_BYTES;
    }
    Ok(done)
}

pub(super) fn maps(node: Node) -> Result<Vec<u8>> {
    each_region(node, |_, _| String::new())
}

const COUNT_NAMES: &str =
    "Rss: Pss: Shared_Clean: Shared_Dirty: Private_Clean: Private_Dirty: Anonymous: Swap: Locked:";

/// The pages that `COUNT_NAMES` names. One that is shared with another process counts whole in `Pss`, and is clean until
/// this one writes to it.
fn page_counts(memory: &AddressSpace, region: &Region) -> [usize; 9] {
    let [resident, written] = memory.lock().count_pages(region.start..region.end);
    let [shared, private] = if region.is_shared() { [written, 0] } else { [0, written] };
    let anonymous = if region.view.is_none() { resident } else { private };
    let locked = if region.has(mark::LOCKED) { resident } else { 0 };
    [resident, resident, resident - written, shared, 0, private, anonymous, 0, locked]
}

fn write_pages(text: &mut String, names: &str, counts: &[usize]) {
    for (name, pages) in names.split(' ').zip(counts) {
        let _ = writeln!(text, "{name:<15} {:8} kB", pages * (PAGE_BYTES / 1024));
    }
}

/// The sums of `smaps`.
pub(super) fn rollup(node: Node) -> Result<Vec<u8>> {
    let Some(memory) = node.process()?.memory() else { return Ok(Vec::new()) };
    let (mut sums, mut start, mut end) = ([0; 9], USER_END, 0);
    while let Some(region) = { memory.lock().regions().first_in(end..USER_END).cloned() } {
        sums.iter_mut().zip(page_counts(&memory, &region)).for_each(|(sum, pages)| *sum += pages);
        (start, end) = (start.min(region.start), region.end);
    }
    let mut text = format!("{:73}[rollup]\n", format!("{start:08x}-{end:08x} ---p 00000000 00:00 0"));
    write_pages(&mut text, COUNT_NAMES, &sums);
    Ok(text.into())
}

pub(super) fn smaps(node: Node) -> Result<Vec<u8>> {
    each_region(node, |memory, region| {
        let mut text = String::new();
        write_pages(&mut text, "Size: KernelPageSize:", &[(region.end - region.start) / PAGE_BYTES, 1]);
        write_pages(&mut text, COUNT_NAMES, &page_counts(memory, region));
        let flags = [
            (" rd", region.protection.allows(Access::Read)),
            (" wr", region.protection.allows(Access::Write)),
            (" ex", region.protection.allows(Access::Execute)),
            (" sh", region.is_shared()),
            (" gd", region.has(mark::GROWS_DOWN)),
            (" lo", region.has(mark::LOCKED)),
            (" dc", region.inheritance == Inheritance::Omitted),
            (" wf", region.inheritance == Inheritance::Zeroed),
            (" dd", region.has(mark::DONT_DUMP)),
        ];
        text.extend(["VmFlags:"].into_iter().chain(flags.iter().filter(|flag| flag.1).map(|flag| flag.0)));
        text + " \n"
    })
}

/// A line for each region, and then its `details`.
/// The address space is locked for one region at a time, so as on Linux the text may mix several moments.
fn each_region(node: Node, details: fn(&AddressSpace, &Region) -> String) -> Result<Vec<u8>> {
    let (process, mut text, mut from) = (node.process()?, Vec::new(), 0);
    let (Some(memory), folders) = (process.memory(), process.folders()) else { return Ok(text) };
    let layout = memory.lock().layout.clone();
    loop {
        let next =
            memory.lock().regions().first_in(from..usize::MAX).map(|it| it.part(it.start.max(from)..it.end));
        let Some(region) = next else { return Ok(text) };
        from = region.end;
        let holds = |range: &Range<usize>| region.start < range.end && range.start < region.end;
        let name = match &region.view {
            Some(view) => match path_of(&view.file, &folders.root).unwrap_or_default() {
                path if path == b"/ (deleted)" => b"/dev/zero (deleted)".into(),
                path => path,
            },
            None if holds(&layout.stack) => b"[stack]".into(),
            None if holds(&layout.heap) && !layout.heap.is_empty() => b"[heap]".into(),
            None if region.start == layout.vdso => b"[vdso]".into(),
            None => Vec::new(),
        };
        let bits = region.protection.bits() as usize | usize::from(region.is_shared()) << 3;
        let letters = [b"-r", b"-w", b"-x", b"ps"].into_iter().enumerate();
        let access: String = letters.map(|(bit, pair)| char::from(pair[bits >> bit & 1])).collect();
        let key = region.view.as_ref().map(|view| view.file.key());
        let ([major, minor], inode) = key.map_or(([0; 2], 0), |key| (split_device(key.device), key.number));
        let (start, end, offset) = (region.start, region.end, region.offset_of(region.start));
        let line = format!("{start:08x}-{end:08x} {access} {offset:08x} {major:02x}:{minor:02x} {inode} ");
        let width = if name.is_empty() { 0 } else { 73 };
        append(
            &mut text,
            &[format!("{line:width$}").as_bytes(), &name, b"\n", details(&memory, &region).as_bytes()],
        )?;
    }
}
