//! Loading an ELF executable into an empty address space. Everything that is not fixed by the file is placed at random.

use super::regions::{FileView, Region};
use super::{page_start, space::LOWEST_ADDRESS};
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::{vec, vec::Vec};
use linux_raw_sys::auxvec::{AT_ENTRY, AT_PHDR, AT_PHENT, AT_PHNUM, AT_SYSINFO_EHDR};
use linux_raw_sys::general::{PROT_EXEC, PROT_READ, PROT_WRITE, S_IFREG, X_OK};
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::FileHeader;
use unikiln_fs::{At, Follow, Inode};
use unikiln_hal::{Frame, PAGE_BYTES, Protection, USER_END};

type Segment = elf::ProgramHeader64<LE>;

/// Linux's places, and as many random bits as it gives each.
const MOVABLE_BASE: usize = 0x5555_5555_4000;
const MAPPINGS_END: usize = 0x7ff0_0000_0000;
const MAPPING_RANDOM_BITS: u32 = 28;
const HEAP_RANDOM_BITS: u32 = 13;
const STACK_RANDOM_BITS: u32 = 22;

pub struct Program<'a> {
    pub path: &'a [u8],
    pub args: Vec<Vec<u8>>,
    pub env: Vec<Vec<u8>>,
}

impl Kernel {
    pub fn load(&mut self, program: &Program) -> Result<()> {
        let (user, folder) = (self.process().credentials.effective(), self.process().workdir);
        let inode = self.fs.lookup(At { user, folder, path: program.path }, Follow::Yes)?;
        ensure(self.fs.stat(inode)?.kind() == S_IFREG, Errno::EACCES)?;
        self.fs.access(user, inode, X_OK)?;

        let header = self.read_exactly(inode, 0, size_of::<FileHeader64<LE>>())?;
        let header = FileHeader64::<LE>::parse(&*header).map_err(|_| Errno::ENOEXEC)?;
        let is_movable = header.e_type(LE) == elf::ET_DYN;
        ensure(header.is_little_endian() && header.e_machine(LE) == elf::EM_X86_64, Errno::ENOEXEC)?;
        ensure(is_movable || header.e_type(LE) == elf::ET_EXEC, Errno::ENOEXEC)?;
        ensure(usize::from(header.e_phentsize(LE)) == size_of::<Segment>(), Errno::ENOEXEC)?;
        let table = self.read_exactly(
            inode,
            header.e_phoff(LE),
            usize::from(header.e_phnum(LE)) * size_of::<Segment>(),
        )?;
        let segments: &[Segment] = object::pod::slice_from_all_bytes(&table).map_err(|()| Errno::ENOEXEC)?;
        ensure(segments.iter().all(|segment| segment.p_type.get(LE) != elf::PT_INTERP), Errno::ENOEXEC)?;

        let loads = || segments.iter().filter(|segment| segment.p_type.get(LE) == elf::PT_LOAD);
        let alignment =
            loads().map(|segment| segment.p_align.get(LE) as usize).filter(|align| align.is_power_of_two());
        let alignment = alignment.fold(PAGE_BYTES, usize::max).min(1 << 30);
        let bias = if is_movable {
            (MOVABLE_BASE + self.random_pages(MAPPING_RANDOM_BITS)) & !(alignment - 1)
        } else {
            0
        };
        let (mut end, mut headers_at) = (0, 0);
        for segment in loads().filter(|segment| segment.p_memsz.get(LE) != 0) {
            end = end.max(self.load_segment(inode, segment, bias)?);
            let within = header.e_phoff(LE).wrapping_sub(segment.p_offset.get(LE));
            if within < segment.p_filesz.get(LE) {
                headers_at = bias + (segment.p_vaddr.get(LE) + within) as usize;
            }
        }
        ensure(end != 0, Errno::ENOEXEC)?;

        let entry = bias.wrapping_add(header.e_entry(LE) as usize);
        let vdso = self.lay_out(end)?;
        let wants_code = |segment: &Segment| {
            segment.p_type.get(LE) == elf::PT_GNU_STACK && protection(segment) & PROT_EXEC != 0
        };
        let stack = Protection::from_bits(
            PROT_READ | PROT_WRITE | (u32::from(segments.iter().any(wants_code)) * PROT_EXEC),
        );
        let facts = [
            (AT_SYSINFO_EHDR, vdso),
            (AT_PHDR, headers_at),
            (AT_PHENT, size_of::<Segment>()),
            (AT_PHNUM, segments.len()),
            (AT_ENTRY, entry),
        ];
        self.thread().registers.rsp = self.build_stack(program, &facts, stack)?;
        self.thread().registers.rip = entry;
        let name = program.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        self.thread().set_name(name);
        self.process().program_path = program.path.into();
        Ok(())
    }

    /// Places the heap after `program_end`, and the stack, the mappings and the vDSO. Returns the vDSO's address.
    fn lay_out(&mut self, program_end: usize) -> Result {
        let heap = program_end + self.random_pages(HEAP_RANDOM_BITS);
        let stack = USER_END - self.random_pages(STACK_RANDOM_BITS);
        let mappings = MAPPINGS_END - self.random_pages(MAPPING_RANDOM_BITS);
        let memory = &mut self.processes[self.current_process].memory;
        (memory.heap, memory.stack) = (heap..heap, stack..stack);
        (memory.mappings_end, memory.search_from) = (mappings, mappings);
        let vdso = memory.find_gap(PAGE_BYTES)?;
        memory.map(&mut self.fs, Region::anonymous(vdso..vdso + PAGE_BYTES, Protection::READ_EXECUTE))?;
        memory.place(vdso, unikiln_hal::time::vdso()?, Protection::READ_EXECUTE)?;
        Ok(vdso)
    }

    /// Returns the end of the segment's last page.
    fn load_segment(&mut self, inode: Inode, segment: &Segment, bias: usize) -> Result {
        let [offset, address, file_bytes, bytes] =
            [segment.p_offset, segment.p_vaddr, segment.p_filesz, segment.p_memsz]
                .map(|field| field.get(LE) as usize);
        ensure(
            [offset, address, bytes].iter().all(|&value| value < USER_END) && file_bytes <= bytes,
            Errno::ENOEXEC,
        )?;
        let (start, file_end) = (page_start(bias + address), bias + address + file_bytes);
        let end = (bias + address + bytes).next_multiple_of(PAGE_BYTES);
        ensure(start >= LOWEST_ADDRESS && end <= MAPPINGS_END, Errno::ENOEXEC)?;
        let protection = Protection::from_bits(protection(segment));
        let memory = &mut self.processes[self.current_process].memory;
        memory.map(&mut self.fs, Region::anonymous(start..end, protection))?;
        if file_bytes == 0 {
            return Ok(end);
        }
        ensure(offset % PAGE_BYTES == address % PAGE_BYTES, Errno::ENOEXEC)?;
        let file =
            Some(FileView { inode, offset: page_start(offset) as u64, is_shared: false, may_write: true });
        memory.map(
            &mut self.fs,
            Region { start, end: file_end.next_multiple_of(PAGE_BYTES), protection, file },
        )?;
        if bytes > file_bytes && file_end % PAGE_BYTES != 0 {
            // The page in which the zeroed part begins.
            let frame = Frame::zeroed()?;
            frame.with(|page| {
                self.fs.read(
                    inode,
                    page_start(offset + file_bytes) as u64,
                    &mut page[..file_end % PAGE_BYTES],
                )
            })?;
            memory.place(page_start(file_end), frame, protection)?;
        }
        Ok(end)
    }

    fn read_exactly(&self, inode: Inode, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        ensure(self.fs.read(inode, offset, &mut bytes) == Ok(len), Errno::ENOEXEC)?;
        Ok(bytes)
    }

    fn random_pages(&mut self, bits: u32) -> usize {
        usize::from_le_bytes(self.random_bytes()) % (1 << bits) * PAGE_BYTES
    }
}

fn protection(segment: &Segment) -> u32 {
    let flags = segment.p_flags.get(LE);
    let pairs = [(elf::PF_R, PROT_READ), (elf::PF_W, PROT_WRITE), (elf::PF_X, PROT_EXEC)];
    pairs.iter().filter(|(flag, _)| flags.contains(*flag)).map(|(_, bit)| bit).sum()
}
