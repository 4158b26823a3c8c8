//! Loading an ELF executable into a new address space. Everything that is not fixed by the file is placed at random.

use super::regions::{FileView, Region, Sharing};
use super::stack;
use super::{AddressSpace, LOWEST_ADDRESS, page_start};
use crate::{Errno, PROCESSES, Result, budget, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::auxvec::{AT_BASE, AT_ENTRY, AT_PHDR, AT_PHENT, AT_PHNUM, AT_SYSINFO_EHDR};
use linux_raw_sys::general::{PROT_EXEC, PROT_READ, PROT_WRITE};
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::FileHeader;
pub use stack::{Program, argument_limit};
use unikiln_fs::{File, PATH_MAX};
use unikiln_hal::sync::Shared;
use unikiln_hal::{Frame, PAGE_BYTES, Protection, USER_END, random};

type Segment = elf::ProgramHeader64<LE>;

/// Linux's places, and as many random bits as it gives each.
const MOVABLE_BASE: usize = 0x5555_5555_4000;
const MAPPINGS_END: usize = 0x7ff0_0000_0000;
const MAPPING_RANDOM_BITS: u32 = 28;
const HEAP_RANDOM_BITS: u32 = 13;
const STACK_RANDOM_BITS: u32 = 22;
const MAX_SEGMENTS: u16 = 1024;

/// A program that is ready to start.
pub struct Loaded {
    pub memory: Shared<AddressSpace>,
    pub entry: usize,
    pub stack_pointer: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    Random,
    /// For a debugger, which wants the same addresses in each run.
    Fixed,
}

/// An ELF file's headers, and once it is loaded, where it lies.
struct Executable {
    file: File,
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

/// `open` finds the interpreter by its path. `facts` are added to the auxiliary vector.
pub fn load(
    file: File,
    program: &Program,
    facts: &[(u32, usize)],
    placement: Placement,
    open: &dyn Fn(Vec<u8>) -> Result<File>,
) -> Result<Loaded> {
    let mut main = Executable::read(file)?;
    let noise = random::bytes::<32>();
    let shift = |at: usize, bits: u32| {
        let bits = if PROCESSES && placement == Placement::Fixed { 0 } else { bits };
        u32::from_le_bytes(noise.as_chunks().0[at]) as usize % (1 << bits) * PAGE_BYTES
    };
    let memory = AddressSpace::new(MAPPINGS_END - shift(0, MAPPING_RANDOM_BITS))?;
    if main.is_movable() {
        main.bias = (MOVABLE_BASE + shift(1, MAPPING_RANDOM_BITS)) & !(main.alignment() - 1);
    }
    main.map(&memory)?;
    let (heap, stack) =
        (main.bias + main.end() + shift(2, HEAP_RANDOM_BITS), USER_END - shift(3, STACK_RANDOM_BITS));
    let vdso = {
        let mut mappings = memory.lock();
        let vdso = mappings.find_gap(PAGE_BYTES)?;
        mappings.map(Region::new(vdso..vdso + PAGE_BYTES, Protection::READ_EXECUTE, None))?;
        mappings.place(vdso, unikiln_hal::time::vdso()?, Protection::READ_EXECUTE)?;
        let layout = &mut mappings.layout;
        (layout.heap, layout.stack, layout.vdso) = (heap..heap, stack..stack, vdso);
        layout.program = PROCESSES.then(|| main.file.clone());
        vdso
    };
    let (base, entry) = match main.of_kind(elf::PT_INTERP).next() {
        Some(name) => load_interpreter(&memory, &main.file, name, open).map(|it| (it.bias, it.entry()))?,
        None => (0, main.entry()),
    };
    let runs_stack = main.of_kind(elf::PT_GNU_STACK).any(|stack| protection(stack) & PROT_EXEC != 0);
    let protection = Protection::from_bits(PROT_READ | PROT_WRITE | (u32::from(runs_stack) * PROT_EXEC));
    let own_facts = [
        (AT_SYSINFO_EHDR, vdso),
        (AT_PHDR, main.segments_at()),
        (AT_PHENT, size_of::<Segment>()),
        (AT_PHNUM, main.segments.len()),
        (AT_ENTRY, main.entry()),
        (AT_BASE, base),
    ];
    let stack_pointer = stack::build(&memory, program, [&own_facts, facts], &noise[16..], protection)?;
    Ok(Loaded { memory, entry, stack_pointer })
}

fn load_interpreter(
    memory: &AddressSpace,
    program: &File,
    name: &Segment,
    open: &dyn Fn(Vec<u8>) -> Result<File>,
) -> Result<Executable> {
    let bytes = name.p_filesz.get(LE) as usize;
    ensure(PROCESSES && (2..=PATH_MAX).contains(&bytes), Errno::ENOEXEC)?;
    let file = open(read_exactly(program, name.p_offset.get(LE), bytes - 1)?)?;
    let mut interpreter = Executable::read(file).or(Err(Errno::ELIBBAD))?;
    if interpreter.is_movable() {
        interpreter.bias = memory.lock().find_gap(interpreter.end())?;
    }
    interpreter.map(memory).map(|()| interpreter)
}

impl Executable {
    fn read(file: File) -> Result<Self> {
        let header = read_exactly(&file, 0, size_of::<FileHeader64<LE>>())?;
        let header = *FileHeader64::<LE>::parse(&*header).or(Err(Errno::ENOEXEC))?;
        ensure(header.is_little_endian() && header.e_machine(LE) == elf::EM_X86_64, Errno::ENOEXEC)?;
        ensure([elf::ET_DYN, elf::ET_EXEC].contains(&header.e_type(LE)), Errno::ENOEXEC)?;
        let (count, bytes) = (header.e_phnum(LE), usize::from(header.e_phentsize(LE)));
        ensure(bytes == size_of::<Segment>() && count <= MAX_SEGMENTS, Errno::ENOEXEC)?;
        let table = read_exactly(&file, header.e_phoff(LE), usize::from(count) * bytes)?;
        let segments = object::pod::slice_from_all_bytes(&table).or(Err(Errno::ENOEXEC))?.to_vec();
        let executable = Self { file, header, segments, bias: 0 };
        ensure(executable.end() != 0, Errno::ENOEXEC).map(|()| executable)
    }

    fn map(&self, memory: &AddressSpace) -> Result<()> {
        let mut segments = self.of_kind(elf::PT_LOAD).filter(|segment| segment.p_memsz.get(LE) != 0);
        segments.try_for_each(|segment| self.map_segment(memory, segment))
    }

    fn map_segment(&self, memory: &AddressSpace, segment: &Segment) -> Result<()> {
        let [offset, address, file_bytes, bytes] =
            [segment.p_offset, segment.p_vaddr, segment.p_filesz, segment.p_memsz]
                .map(|field| field.get(LE) as usize);
        ensure(offset.max(address).max(bytes) < USER_END && file_bytes <= bytes, Errno::ENOEXEC)?;
        let (start, file_end) = (page_start(self.bias + address), self.bias + address + file_bytes);
        let end = (self.bias + address + bytes).next_multiple_of(PAGE_BYTES);
        ensure(start >= LOWEST_ADDRESS && end <= MAPPINGS_END, Errno::ENOEXEC)?;
        let protection = Protection::from_bits(protection(segment));
        memory.lock().map(Region::new(start..end, protection, None))?;
        if file_bytes == 0 {
            return Ok(());
        }
        ensure(offset % PAGE_BYTES == address % PAGE_BYTES, Errno::ENOEXEC)?;
        let view = FileView {
            file: self.file.clone(),
            offset: page_start(offset) as u64,
            sharing: Sharing::Private,
        };
        memory.lock().map(Region::new(
            start..file_end.next_multiple_of(PAGE_BYTES),
            protection,
            Some(view),
        ))?;
        if bytes > file_bytes && file_end % PAGE_BYTES != 0 {
            // The page in which the zeroed part begins.
            let mut frame = Frame::zeroed()?;
            let page = frame.bytes_mut().ok_or(Errno::ENOMEM)?;
            self.file.read(page_start(offset + file_bytes) as u64, &mut page[..file_end % PAGE_BYTES])?;
            memory.lock().place(page_start(file_end), frame, protection)?;
        }
        Ok(())
    }
}

fn read_exactly(file: &File, offset: u64, len: usize) -> Result<Vec<u8>> {
    let mut bytes = budget::zeroed(len)?;
    ensure(file.read(offset, &mut bytes) == Ok(len), Errno::ENOEXEC).map(|()| bytes)
}

fn protection(segment: &Segment) -> u32 {
    let flags = segment.p_flags.get(LE);
    let pairs = [(elf::PF_R, PROT_READ), (elf::PF_W, PROT_WRITE), (elf::PF_X, PROT_EXEC)];
    pairs.iter().filter(|(flag, _)| flags.contains(*flag)).map(|(_, bit)| bit).sum()
}
