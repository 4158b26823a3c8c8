//! Loading an ELF executable into an empty address space. Everything that is not fixed by the file is placed at random.

use super::regions::{FileView, Region};
use super::{page_start, space::LOWEST_ADDRESS};
use crate::file::path::Path;
use crate::{EXTENDED, Errno, Kernel, Result, errno::ensure};
use alloc::{vec, vec::Vec};
use linux_raw_sys::auxvec::{AT_BASE, AT_ENTRY, AT_PHDR, AT_PHENT, AT_PHNUM, AT_SYSINFO_EHDR};
use linux_raw_sys::general::{PROT_EXEC, PROT_READ, PROT_WRITE};
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::FileHeader;
use unikiln_fs::{Inode, PATH_MAX};
use unikiln_hal::{Frame, PAGE_BYTES, Protection, Registers, USER_END};

type Segment = elf::ProgramHeader64<LE>;

/// Linux's places, and as many random bits as it gives each.
const MOVABLE_BASE: usize = 0x5555_5555_4000;
const MAPPINGS_END: usize = 0x7ff0_0000_0000;
const MAPPING_RANDOM_BITS: u32 = 28;
const HEAP_RANDOM_BITS: u32 = 13;
const STACK_RANDOM_BITS: u32 = 22;
const MAX_SEGMENTS: u16 = 1024;

pub struct Program {
    /// As the caller named it.
    pub path: Vec<u8>,
    pub args: Vec<Vec<u8>>,
    pub env: Vec<Vec<u8>>,
}

/// An ELF file's headers, and once it is loaded, where it lies.
struct Executable {
    inode: Inode,
    header: FileHeader64<LE>,
    segments: Vec<Segment>,
    bias: usize,
}

impl Executable {
    fn of_kind(&self, kind: elf::ProgramType) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |segment| segment.p_type.get(LE) == kind)
    }

    fn is_movable(&self) -> bool {
        self.header.e_type(LE) == elf::ET_DYN
    }

    /// Its highest address, before it is moved.
    fn end(&self) -> usize {
        let ends =
            self.of_kind(elf::PT_LOAD).map(|load| load.p_vaddr.get(LE).saturating_add(load.p_memsz.get(LE)));
        (ends.max().unwrap_or(0) as usize).min(USER_END).next_multiple_of(PAGE_BYTES)
    }

    fn alignment(&self) -> usize {
        let alignments = self.of_kind(elf::PT_LOAD).map(|load| load.p_align.get(LE) as usize);
        alignments.filter(|align| align.is_power_of_two()).fold(PAGE_BYTES, usize::max).min(1 << 30)
    }

    fn entry(&self) -> usize {
        self.bias.wrapping_add(self.header.e_entry(LE) as usize)
    }

    fn segments_at(&self) -> usize {
        let address = self.of_kind(elf::PT_LOAD).find_map(|load| {
            let within = self.header.e_phoff(LE).wrapping_sub(load.p_offset.get(LE));
            (within < load.p_filesz.get(LE)).then(|| load.p_vaddr.get(LE).wrapping_add(within))
        });
        address.map_or(0, |address| self.bias.wrapping_add(address as usize))
    }
}

impl Kernel {
    /// Fills the current address space, and returns the registers to start with.
    pub fn load(&mut self, inode: Inode, path: &Path, program: &Program) -> Result<Registers> {
        let mut main = self.read_executable(inode)?;
        if main.is_movable() {
            main.bias = (MOVABLE_BASE + self.random_pages(MAPPING_RANDOM_BITS)) & !(main.alignment() - 1);
        }
        self.load_segments(&main, path)?;
        let vdso = self.lay_out(main.bias + main.end())?;
        let interpreter =
            main.of_kind(elf::PT_INTERP).next().map(|name| self.load_interpreter(inode, name)).transpose()?;

        let runs_stack = main.of_kind(elf::PT_GNU_STACK).any(|stack| protection(stack) & PROT_EXEC != 0);
        let stack = Protection::from_bits(PROT_READ | PROT_WRITE | (u32::from(runs_stack) * PROT_EXEC));
        let facts = [
            (AT_SYSINFO_EHDR, vdso),
            (AT_PHDR, main.segments_at()),
            (AT_PHENT, size_of::<Segment>()),
            (AT_PHNUM, main.segments.len()),
            (AT_ENTRY, main.entry()),
            (AT_BASE, interpreter.as_ref().map_or(0, |interpreter| interpreter.bias)),
        ];
        let mut registers = Registers::default();
        registers.rsp = self.build_stack(program, &facts, stack)?;
        registers.rip = interpreter.as_ref().unwrap_or(&main).entry();
        if EXTENDED {
            self.memory().description.program = self.real_path(inode, &path.name());
            self.memory().description.vdso = vdso;
        }
        Ok(registers)
    }

    fn load_interpreter(&mut self, program: Inode, name: &Segment) -> Result<Executable> {
        let bytes = name.p_filesz.get(LE) as usize;
        ensure(EXTENDED && (2..=PATH_MAX).contains(&bytes), Errno::ENOEXEC)?;
        let path =
            self.read_exactly(program, name.p_offset.get(LE), bytes - 1).map(|text| self.own_path(text))?;
        let inode = self.find_executable(&path, 0)?;
        let mut interpreter = self.read_executable(inode).map_err(|_| Errno::ELIBBAD)?;
        if interpreter.is_movable() {
            interpreter.bias = self.memory().find_gap(interpreter.end())?;
        }
        self.load_segments(&interpreter, &path).map(|()| interpreter)
    }

    fn read_executable(&self, inode: Inode) -> Result<Executable> {
        let header = self.read_exactly(inode, 0, size_of::<FileHeader64<LE>>())?;
        let header = *FileHeader64::<LE>::parse(&*header).map_err(|_| Errno::ENOEXEC)?;
        ensure(header.is_little_endian() && header.e_machine(LE) == elf::EM_X86_64, Errno::ENOEXEC)?;
        ensure([elf::ET_DYN, elf::ET_EXEC].contains(&header.e_type(LE)), Errno::ENOEXEC)?;
        ensure(
            usize::from(header.e_phentsize(LE)) == size_of::<Segment>() && header.e_phnum(LE) <= MAX_SEGMENTS,
            Errno::ENOEXEC,
        )?;
        let table = self.read_exactly(
            inode,
            header.e_phoff(LE),
            usize::from(header.e_phnum(LE)) * size_of::<Segment>(),
        )?;
        let segments = object::pod::slice_from_all_bytes(&table).map_err(|()| Errno::ENOEXEC)?.to_vec();
        let executable = Executable { inode, header, segments, bias: 0 };
        ensure(executable.end() != 0, Errno::ENOEXEC).map(|()| executable)
    }

    fn load_segments(&mut self, executable: &Executable, path: &Path) -> Result<()> {
        for segment in executable.of_kind(elf::PT_LOAD).filter(|segment| segment.p_memsz.get(LE) != 0) {
            self.load_segment(executable.inode, segment, executable.bias)?;
        }
        if EXTENDED {
            self.memory().name_file(executable.inode, path.name());
        }
        Ok(())
    }

    /// Places the heap after `program_end`, and the stack, the mappings and the vDSO. Returns the vDSO's address.
    fn lay_out(&mut self, program_end: usize) -> Result {
        let heap = program_end + self.random_pages(HEAP_RANDOM_BITS);
        let stack = USER_END - self.random_pages(STACK_RANDOM_BITS);
        let mappings = MAPPINGS_END - self.random_pages(MAPPING_RANDOM_BITS);
        let memory = &mut self.spaces[self.current_space];
        (memory.heap, memory.stack) = (heap..heap, stack..stack);
        (memory.mappings_end, memory.search_from) = (mappings, mappings);
        let vdso = memory.find_gap(PAGE_BYTES)?;
        memory.map(&mut self.fs, Region::anonymous(vdso..vdso + PAGE_BYTES, Protection::READ_EXECUTE))?;
        memory.place(vdso, unikiln_hal::time::vdso()?, Protection::READ_EXECUTE)?;
        Ok(vdso)
    }

    fn load_segment(&mut self, inode: Inode, segment: &Segment, bias: usize) -> Result<()> {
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
        let memory = &mut self.spaces[self.current_space];
        memory.map(&mut self.fs, Region::anonymous(start..end, protection))?;
        if file_bytes == 0 {
            return Ok(());
        }
        ensure(offset % PAGE_BYTES == address % PAGE_BYTES, Errno::ENOEXEC)?;
        let file =
            Some(FileView { inode, offset: page_start(offset) as u64, is_shared: false, may_write: true });
        memory.map(
            &mut self.fs,
            Region { file, ..Region::anonymous(start..file_end.next_multiple_of(PAGE_BYTES), protection) },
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
        Ok(())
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
