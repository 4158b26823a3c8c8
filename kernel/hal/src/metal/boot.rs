//! From the entry point to the kernel's `main`.

use super::memory::{self, kernel_map};
use super::platform::{acpi::Tables, apic, power, start_info::StartInfo};
use super::solo5::{self, SOLO5};
use super::virtio::discovery;
use super::{console, cpu, random, start_failed, time, xen};
use crate::Boot;
use core::ops::Range;
use unikiln_abi::command_line::CommandLine;
use unikiln_abi::manifest::Manifest;
use unikiln_abi::payload::{HEADER_BYTES, Layout};

core::arch::global_asm!(include_str!("boot.s"), start = sym start, options(att_syntax));

unsafe extern "Rust" {
    safe fn unikiln_main(boot: Boot) -> !;
}

const EROFS_MAGIC: [u8; 4] = 0xe0f5_e1e2_u32.to_le_bytes();

extern "C" fn start(start_info: usize) -> ! {
    // SAFETY: this is the first processor, and its first step.
    unsafe { cpu::init(0) };
    // SAFETY: the boot loader passed this address, and no memory has been handed out yet.
    let (info, tsc_khz) =
        unsafe { if SOLO5 { solo5::start_info(start_info) } else { (StartInfo::read(start_info), None) } };
    let payload_start = kernel_map::kernel_range().end;
    // SAFETY: the boot tables map the first GiB, and nothing writes to the payload.
    let layout = Layout::parse(unsafe { memory::bytes(payload_start..payload_start + HEADER_BYTES) });
    let payload_bytes = layout.as_ref().map_or(0, |layout| layout.root.end);
    let image = kernel_map::kernel_range().start..payload_start.saturating_add(payload_bytes);
    memory::init(
        info.ram(),
        &[image.clone(), info.module.clone(), info.command_line.clone(), info.rsdp.clone()],
    );

    let command_line = reserved(info.command_line.clone());
    let tables = if SOLO5 {
        time::init(tsc_khz);
        Tables::default()
    } else {
        let tables = Tables::find(info.rsdp.start);
        init_platform(&tables, CommandLine::new(command_line));
        tables
    };
    console::init(CommandLine::new(command_line));
    random::init(&tables);

    let overlaps = info.module.start < image.end && image.start < info.module.end;
    if overlaps || !info.ram().iter().any(|ram| ram.start <= image.start && image.end <= ram.end) {
        start_failed(format_args!(
            "The image takes {} MiB, which does not fit in the guest's memory. Give the guest more.",
            image.end.div_ceil(1 << 20)
        ));
    }
    let payload = reserved(payload_start..image.end);
    let (mut manifest, mut root) =
        layout.map_or((&[][..], &[][..]), |layout| (&payload[layout.manifest], &payload[layout.root]));
    let module = reserved(info.module.clone());
    #[cfg(feature = "channel")]
    let module = super::channel::take_agent(CommandLine::new(command_line), module);
    if Manifest::parse(module).is_some() {
        manifest = module;
    } else if module.get(1024..1028) == Some(&EROFS_MAGIC) && info.module.start.is_multiple_of(4096) {
        root = module;
    } else if !module.is_empty() {
        start_failed(format_args!("The boot module is neither a manifest nor an EROFS filesystem."));
    }
    #[cfg(feature = "paging")]
    if root.is_empty() || core::ptr::eq(root, module) {
        // SAFETY: `init` had that memory, and `module` is not used again.
        root = unsafe { prefer_disk(&info, CommandLine::new(command_line), root) };
    }
    unikiln_main(Boot { command_line, manifest, root })
}

/// Readies the interrupt controllers and the clocks, and finds the devices.
#[inline(always)]
fn init_platform(tables: &Tables, command_line: CommandLine) {
    xen::init();
    power::init(tables);
    apic::init(tables);
    #[cfg(feature = "network")]
    super::platform::button::init(tables);
    #[cfg(feature = "smp")]
    super::smp::find_cpus(tables);
    time::init(command_line.number(b"tsc_early_khz"));
    discovery::init(tables, command_line);
}

/// Gives an empty root if the filesystem is to be read from a disk. An exported disk's boot loader cannot tell whether
/// we have a driver for that, so it loads the filesystem too, as the module. That copy's memory is then freed.
///
/// # Safety
/// `root` must be empty or the module, and the caller must drop all other references to it.
#[cfg(feature = "paging")]
unsafe fn prefer_disk(info: &StartInfo, command_line: CommandLine, root: &'static [u8]) -> &'static [u8] {
    let Some(offset) = command_line.number(b"unikiln.root") else { return root };
    let label = command_line.settings(b"unikiln.root_label=").last();
    if (root.is_empty() || label.is_some()) && super::virtio::root_disk::open(offset, label) {
        let Range { start, end } = info.module;
        for ram in info.ram().iter().filter(|_| !root.is_empty()) {
            let part = start.max(ram.start).next_multiple_of(crate::PAGE_BYTES)..end.min(ram.end);
            if !part.is_empty() {
                // SAFETY: it was reserved, and the caller vouches for the rest.
                unsafe { memory::frame::adopt(part) };
            }
        }
        return &[];
    }
    if root.is_empty() {
        start_failed(format_args!(
            "The root filesystem is neither in memory nor on the first virtio disk. Attach its disk there, or give a guest that boots from it more memory."
        ));
    }
    root
}

/// One of the ranges that `start` keeps from the frame allocator.
fn reserved(range: Range<usize>) -> &'static [u8] {
    kernel_map::map_direct(range.clone());
    // SAFETY: the range is mapped, and is never allocated or written.
    unsafe { memory::bytes(range) }
}
