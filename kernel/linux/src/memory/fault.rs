//! Bringing pages in. A page is mapped writable only if it is shared on purpose, or if nothing else refers to it.

use super::regions::{FileView, Region};
use super::{page_start, space::AddressSpace};
use crate::file::path::FileSystem;
use crate::signal::Info;
use crate::task::{FIRST_PROCESS, ProcessId, family::Status};
use crate::{EXTENDED, Errno, Kernel, Result};
use linux_raw_sys::general::{BUS_ADRERR, RLIMIT_STACK, SEGV_ACCERR, SEGV_MAPERR, SIGBUS, SIGKILL, SIGSEGV};
use unikiln_fs::FilePage;
use unikiln_hal::{
    self as hal, Access, Backing, Fault, Frame, LARGE_PAGE_BYTES, OutOfMemory, PAGE_BYTES, Protection,
};

/// A fault costs far more than mapping a page, so neighbours come in with it: this much of the image, which takes
/// no memory, and up to this much anonymous memory while a program writes straight through it.
const IMAGE_RUN_BYTES: usize = 32 * PAGE_BYTES;
const ANONYMOUS_RUN_BYTES: usize = 64 * PAGE_BYTES;
/// After this much of that, the program is likely to use a large page whole.
const LARGE_FROM_BYTES: usize = 1 << 20;
const STACK_GAP_BYTES: usize = 1 << 20;

enum Refusal {
    Unmapped,
    Forbidden,
    BeyondFile,
    OutOfMemory,
}

impl From<OutOfMemory> for Refusal {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

type Outcome<T = ()> = core::result::Result<T, Refusal>;

impl Kernel {
    #[inline(never)]
    pub fn handle_page_fault(&mut self, address: usize, access: Access) {
        hal::counts::PAGE_FAULTS.add(1);
        let (signal, code) = match self.bring_in(address, access) {
            Ok(()) => return,
            Err(Refusal::Unmapped) => (SIGSEGV, SEGV_MAPERR),
            Err(Refusal::Forbidden) => (SIGSEGV, SEGV_ACCERR),
            Err(Refusal::BeyondFile) => (SIGBUS, BUS_ADRERR),
            Err(Refusal::OutOfMemory) => return self.make_room(),
        };
        self.raise_fault(Info::fault(signal, code, address));
    }

    /// Brings in the page at which a copy stopped, and as many as it can of those that the copy still needs.
    #[cold]
    pub fn resolve_copy_fault(&mut self, fault: Fault, access: Access) -> Result<()> {
        match self.bring_in(fault.address, access) {
            Ok(()) => {}
            Err(Refusal::OutOfMemory) => {
                self.kill_for_memory(self.current_process);
                return Err(Errno::ENOMEM);
            }
            Err(_) => return Err(Errno::EFAULT),
        }
        self.populate(page_start(fault.address) + PAGE_BYTES..fault.end, access);
        Ok(())
    }

    /// Brings in the absent pages of `range`, up to the first that is refused. Returns whether none was.
    pub fn populate(&mut self, range: core::ops::Range<usize>, access: Access) -> bool {
        range
            .step_by(PAGE_BYTES)
            .all(|page| self.memory().is_resident(page) || self.bring_in(page, access).is_ok())
    }

    /// Like Linux, it kills the largest process. The current thread tries again once that one has had its turn.
    #[cold]
    fn make_room(&mut self) {
        let mut largest = (0, FIRST_PROCESS);
        for (id, process) in self.processes.iter().filter(|_| EXTENDED) {
            let Some(&thread) = process.threads.first() else { continue };
            if process.ending.is_some() {
                return self.reschedule();
            }
            largest = largest.max((self.spaces[self.threads[thread].space].resident_pages(), id));
        }
        self.kill_for_memory(largest.1);
        self.reschedule();
    }

    fn kill_for_memory(&mut self, id: ProcessId) {
        if id == FIRST_PROCESS {
            hal::out_of_memory()
        }
        hal::console::report(format_args!(r#"{{"event":"out_of_memory"}}"#));
        hal::console::log(format_args!(
            "Process {} was killed: the guest is out of memory.",
            self.processes[id].pid
        ));
        self.end_process(id, Status::Killed(SIGKILL as u8));
    }

    fn bring_in(&mut self, address: usize, access: Access) -> Outcome {
        // The last pages are the kernel's, which must still be able to end a process.
        let usage = hal::memory_use();
        if EXTENDED && usage.free_pages < usage.total_pages / 128 {
            return Err(Refusal::OutOfMemory);
        }
        let (page, stack_limit) = (page_start(address), self.process().limit(RLIMIT_STACK));
        let memory = &mut self.spaces[self.current_space];
        let region = match memory.regions.find(page) {
            Some(region) => region,
            None => memory.grow_stack(page, stack_limit).ok_or(Refusal::Unmapped)?,
        };
        if !region.protection.allows(access) {
            return Err(Refusal::Forbidden);
        }
        match (region.file, memory.table.get(page)) {
            (Some(file), _) if file.is_shared => memory.map_shared(&mut self.fs, region, file, page),
            (_, Some(present)) if access == Access::Write => {
                memory.map_copy(page, present, region.protection)
            }
            (_, Some(present)) => Ok(memory.table.map(page, present, region.protection.without_write())?),
            (Some(file), None) => memory.map_private(&self.fs, region, file, page, access),
            (None, None) if access == Access::Write => memory.map_zeroed(region, page),
            (None, None) => {
                memory.map_frame(page, memory.zero_page.clone(), region.protection.without_write())
            }
        }
    }
}

impl AddressSpace {
    fn map_frame(&mut self, page: usize, frame: Frame, protection: Protection) -> Outcome {
        Ok(self.table.map(page, Backing::Frame(frame), protection)?)
    }

    fn grow_stack(&mut self, page: usize, limit: usize) -> Option<Region> {
        let region = Region::anonymous(page..self.stack.start, Protection::READ_WRITE);
        let fits = page < region.end && self.stack.end - page <= limit;
        (fits && self.is_free(page.saturating_sub(STACK_GAP_BYTES)..region.end)).then(|| {
            self.regions.insert(region);
            self.stack.start = page;
            region
        })
    }

    fn map_zeroed(&mut self, region: Region, page: usize) -> Outcome {
        // A guess never takes more than this.
        let spare_bytes = hal::memory_use().free_pages * PAGE_BYTES / 32;
        if page != self.streak.end || spare_bytes <= ANONYMOUS_RUN_BYTES {
            self.streak = page..page;
        }
        let wants_large = page.is_multiple_of(LARGE_PAGE_BYTES)
            && self.streak.len() >= LARGE_FROM_BYTES
            && spare_bytes.min(region.end - page) >= LARGE_PAGE_BYTES
            && region.protection == Protection::READ_WRITE;
        self.streak.end = if wants_large && self.table.map_large(page) {
            page + LARGE_PAGE_BYTES
        } else {
            let bytes = (self.streak.len() * 4).clamp(PAGE_BYTES, ANONYMOUS_RUN_BYTES);
            self.table.map_zeroed(page..region.end.min(page + bytes), region.protection)?
        };
        Ok(())
    }

    fn map_copy(&mut self, page: usize, source: Backing, protection: Protection) -> Outcome {
        let frame = match source {
            // One reference is the table's, and the other is `source`.
            Backing::Frame(frame) if frame.references() == 2 && self.table.holds(page) => frame,
            Backing::Frame(frame) => frame.duplicate()?,
            Backing::Image(bytes) => filled(bytes)?,
        };
        self.map_frame(page, frame, protection)
    }

    fn map_shared(&mut self, fs: &mut FileSystem, region: Region, file: FileView, page: usize) -> Outcome {
        match fs.shared_page(file.inode, page_index(region, file, page)).map_err(Errno::from) {
            Ok(shared) => self.map_frame(page, shared.0, region.protection),
            Err(Errno::ENOSPC) => Err(Refusal::OutOfMemory),
            Err(_) => Err(Refusal::BeyondFile),
        }
    }

    fn map_private(
        &mut self,
        fs: &FileSystem,
        region: Region,
        file: FileView,
        page: usize,
        access: Access,
    ) -> Outcome {
        let source = match fs.page(file.inode, page_index(region, file, page)) {
            Ok(FilePage::Image(bytes)) => Backing::Image(bytes),
            Ok(FilePage::Memory(shared)) => Backing::Frame(shared.0),
            Ok(FilePage::Partial(bytes)) => return self.map_frame(page, filled(bytes)?, region.protection),
            Ok(FilePage::BeyondEnd) | Err(_) => return Err(Refusal::BeyondFile),
        };
        if access == Access::Write {
            return self.map_copy(page, source, region.protection);
        }
        let protection = region.protection.without_write();
        self.table.map(page, source, protection)?;
        let start = page / IMAGE_RUN_BYTES * IMAGE_RUN_BYTES;
        for near in (start.max(region.start)..region.end.min(start + IMAGE_RUN_BYTES)).step_by(PAGE_BYTES) {
            if !self.table.holds(near)
                && let Ok(FilePage::Image(bytes)) = fs.page(file.inode, page_index(region, file, near))
            {
                self.table.map(near, Backing::Image(bytes), protection)?;
            }
        }
        Ok(())
    }
}

fn page_index(region: Region, file: FileView, page: usize) -> u64 {
    (file.offset + (page - region.start) as u64) / PAGE_BYTES as u64
}

fn filled(bytes: &[u8]) -> Outcome<Frame> {
    Ok(Frame::zeroed().inspect(|frame| frame.write(0, bytes))?)
}
