//! Core dumps, as `core(5)` describes them: an ELF file with a segment of notes, and one for each region of memory.
//!
//! The last thread of a process that has crashed writes them, before the process lets go of its memory. A dump maps no
//! page, and leaves a hole for each page of zeros, so it costs no more than the program had in use.

mod notes;
mod segments;
mod sink;

use crate::memory::AddressSpace;
use crate::process::crash::{Crash, Extent};
use crate::process::{Process, Thread};
use crate::{Result, mounts};
use alloc::vec::Vec;
use linux_raw_sys::elf_uapi::{ET_CORE, PF_R, PF_W, PF_X, PT_LOAD, PT_NOTE};
use linux_raw_sys::ptrace::EM_X86_64;
use segments::Segment;
use sink::{CoreFile, Host, Sink};
use unikiln_fs::Location;
use unikiln_hal::{Access, PAGE_BYTES};
use zerocopy::{Immutable, IntoBytes};

/// `Elf64_Ehdr`.
#[derive(Default, IntoBytes, Immutable)]
#[repr(C)]
struct FileHeader {
    identity: [u8; 16],
    kind: u16,
    machine: u16,
    version: u32,
    entry: usize,
    segments_at: usize,
    sections_at: usize,
    flags: u32,
    own_bytes: u16,
    segment_header_bytes: u16,
    segment_count: u16,
    sections: [u16; 3],
}

/// `Elf64_Phdr`.
#[derive(Default, IntoBytes, Immutable)]
#[repr(C)]
struct SegmentHeader {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    physical_address: usize,
    file_bytes: usize,
    memory_bytes: usize,
    alignment: usize,
}

/// `thread` was its process's last. A dump that cannot be written is given up silently, as on Linux.
#[cold]
pub fn write(thread: &Thread, crash: &Crash) {
    let process = &thread.process;
    let Some(memory) = process.memory() else { return };
    let dump = Dump { process, memory: &memory, crash };
    if let Some(extent) = crash.for_host {
        let _ = dump.write(extent, mounts::root(), &mut Host(process.pid));
    }
    if crash.is_for_file
        && let Ok(mut file) = CoreFile::create(thread, crash)
    {
        // One that a limit cuts short still counts.
        let _ = dump.write(Extent::Whole, &process.folders().root, &mut file);
        process.note_core_file(crash.info.signal);
    }
}

struct Dump<'a> {
    process: &'a Process,
    memory: &'a AddressSpace,
    crash: &'a Crash,
}

impl Dump<'_> {
    /// Mapped files are named by their paths from `root`.
    fn write(&self, extent: Extent, root: &Location, sink: &mut dyn Sink) -> Result<()> {
        let segments = self.segments(extent)?;
        let notes = self.notes(extent, &segments, root)?;
        let headers = headers(&segments, notes.len())?;
        sink.write(0, &headers)?;
        sink.write(headers.len(), &notes)?;
        let mut offset = (headers.len() + notes.len()).next_multiple_of(PAGE_BYTES);
        let mut bytes = [0; PAGE_BYTES];
        for segment in &segments {
            let mut from = segment.region.start;
            while let Some(page) = segment.next_page_in_use(self.memory, from) {
                self.memory.peek_page(&segment.region, page, &mut bytes);
                if bytes.iter().any(|&byte| byte != 0) {
                    sink.write(offset + (page - segment.region.start), &bytes)?;
                }
                from = page + PAGE_BYTES;
            }
            offset += segment.dumped_bytes;
        }
        sink.finish(offset)
    }
}

fn headers(segments: &[Segment], notes_bytes: usize) -> Result<Vec<u8>> {
    let notes_at = size_of::<FileHeader>() + (1 + segments.len()) * size_of::<SegmentHeader>();
    let file = FileHeader {
        // 64 bits, little-endian, version 1.
        identity: *b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0",
        kind: ET_CORE as u16,
        machine: EM_X86_64 as u16,
        version: 1,
        segments_at: size_of::<FileHeader>(),
        own_bytes: size_of::<FileHeader>() as u16,
        segment_header_bytes: size_of::<SegmentHeader>() as u16,
        segment_count: 1 + segments.len() as u16,
        ..FileHeader::default()
    };
    let notes = SegmentHeader {
        kind: PT_NOTE,
        offset: notes_at,
        file_bytes: notes_bytes,
        alignment: 4,
        ..Default::default()
    };
    let (mut bytes, mut offset) = (Vec::new(), (notes_at + notes_bytes).next_multiple_of(PAGE_BYTES));
    bytes.try_reserve_exact(notes_at)?;
    bytes.extend_from_slice(file.as_bytes());
    bytes.extend_from_slice(notes.as_bytes());
    for Segment { region, dumped_bytes } in segments {
        let flags = [(Access::Read, PF_R), (Access::Write, PF_W), (Access::Execute, PF_X)];
        let load = SegmentHeader {
            kind: PT_LOAD,
            flags: flags.iter().filter(|flag| region.protection.allows(flag.0)).map(|flag| flag.1).sum(),
            offset,
            address: region.start,
            physical_address: 0,
            file_bytes: *dumped_bytes,
            memory_bytes: region.end - region.start,
            alignment: PAGE_BYTES,
        };
        bytes.extend_from_slice(load.as_bytes());
        offset += dumped_bytes;
    }
    Ok(bytes)
}
