//! The notes of a dump, in Linux's order: the crashed thread's status, the process's notes, and then the other threads.

use super::{Dump, segments::Segment};
use crate::process::context::GeneralRegisters;
use crate::process::crash::{DumpedThread, Extent};
use crate::signal::Set;
use crate::time::Unit;
use crate::{Result, budget, ids::Pid};
use alloc::vec::Vec;
use core::ops::Range;
use linux_raw_sys::elf_uapi::{
    NT_AUXV, NT_FILE, NT_PRFPREG, NT_PRPSINFO, NT_PRSTATUS, NT_SIGINFO, NT_X86_XSTATE,
};
use unikiln_fs::Location;
use unikiln_hal::PAGE_BYTES;
use zerocopy::{Immutable, IntoBytes};

/// `struct elf_prstatus`.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct ThreadStatus {
    /// The signal, its code and errno, and the signal again.
    signal: [u32; 4],
    pending: Set,
    blocked: Set,
    /// Its own, its parent's, its group's and its session's.
    ids: [Pid; 4],
    /// User and system time, of itself and of the process's children.
    times: [[u64; 2]; 4],
    registers: GeneralRegisters,
    has_vector_note: u64,
}

/// `struct elf_prpsinfo`.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct ProcessInfo {
    /// As a number and as a letter. Then whether it is a zombie, its nice value and its flags.
    state: [u8; 16],
    user_and_group: [u32; 2],
    ids: [Pid; 4],
    name: [u8; 16],
    command_line: [u8; 80],
}

impl Dump<'_> {
    pub(super) fn notes(&self, extent: Extent, segments: &[Segment], root: &Location) -> Result<Vec<u8>> {
        let (mut notes, count) = (Vec::new(), if extent == Extent::Whole { usize::MAX } else { 1 });
        for (index, thread) in self.crash.threads.iter().take(count).enumerate() {
            add(&mut notes, NT_PRSTATUS, self.status(thread).as_bytes())?;
            if index == 0 {
                let auxiliary = self.memory.lock().layout.auxiliary.clone();
                add(&mut notes, NT_PRPSINFO, self.process_info()?.as_bytes())?;
                add(&mut notes, NT_SIGINFO, &self.crash.info.padded())?;
                add(&mut notes, NT_AUXV, &self.read(auxiliary)?)?;
                add(&mut notes, NT_FILE, &mapped_files(segments, root)?)?;
            }
            for kind in [NT_PRFPREG, NT_X86_XSTATE] {
                thread.context.register_set(kind).map_or(Ok(()), |set| add(&mut notes, kind, &set))?;
            }
        }
        Ok(notes)
    }

    fn ids(&self, own: Pid) -> [Pid; 4] {
        [own, self.process.parent.get(), self.process.group.get(), self.process.session.get()]
    }

    fn status(&self, thread: &DumpedThread) -> ThreadStatus {
        let (signal, own, children) = (self.crash.info.signal, thread.usage, self.process.children_usage());
        let times = [
            own.user_nanoseconds,
            own.system_nanoseconds,
            children.user_nanoseconds,
            children.system_nanoseconds,
        ];
        ThreadStatus {
            signal: [signal, 0, 0, signal],
            pending: thread.pending,
            blocked: thread.context.blocked,
            ids: self.ids(thread.tid),
            times: times.map(|time| Unit::Microseconds.encode(time)),
            registers: thread.context.general,
            has_vector_note: 1,
        }
    }

    fn process_info(&self) -> Result<ProcessInfo> {
        let (args, mut command_line) = (self.memory.lock().layout.args.clone(), [0; 80]);
        let start = self.read(args.start..args.end.min(args.start + command_line.len() - 1))?;
        command_line.iter_mut().zip(start).for_each(|(to, byte)| *to = if byte == 0 { b' ' } else { byte });
        Ok(ProcessInfo {
            state: *b"\0R\0\0\0\0\0\0\0\0\0\0\0\0\0\0",
            user_and_group: self.process.credentials().ids.map(|ids| ids[0]),
            ids: self.ids(self.process.pid),
            name: self.process.ledger.last_name(),
            command_line,
        })
    }

    /// What the program has unmapped stays 0.
    fn read(&self, range: Range<usize>) -> Result<Vec<u8>> {
        let mut bytes = budget::zeroed(range.len())?;
        let _ = self.memory.read(range.start, &mut bytes);
        Ok(bytes)
    }
}

/// A count and the size of a page, each mapping's addresses and first page, and then their paths.
fn mapped_files(segments: &[Segment], root: &Location) -> Result<Vec<u8>> {
    let mapped =
        || segments.iter().filter_map(|Segment { region, .. }| Some((region, region.view.as_ref()?)));
    let mut note = Vec::new();
    append(&mut note, [mapped().count(), PAGE_BYTES].as_bytes())?;
    for (region, view) in mapped() {
        append(&mut note, [region.start, region.end, view.offset as usize / PAGE_BYTES].as_bytes())?;
    }
    for (_, view) in mapped() {
        if let Ok(path) = view.file.path(root) {
            append(&mut note, &path.text)?;
            append(&mut note, if path.is_deleted { b" (deleted)" } else { b"" })?;
        }
        append(&mut note, &[0])?;
    }
    Ok(note)
}

fn add(notes: &mut Vec<u8>, kind: u32, contents: &[u8]) -> Result<()> {
    let owner: &[u8] = if kind == NT_X86_XSTATE { b"LINUX\0" } else { b"CORE\0" };
    for part in [[owner.len() as u32, contents.len() as u32, kind].as_bytes(), owner, contents] {
        append(notes, part)?;
        append(notes, &[0; 3][..part.len().wrapping_neg() % 4])?;
    }
    Ok(())
}

fn append(to: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    to.try_reserve(bytes.len())?;
    to.extend_from_slice(bytes);
    Ok(())
}
