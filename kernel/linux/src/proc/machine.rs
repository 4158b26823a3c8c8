//! The files that describe the machine. CPU time is that of the processes that still exist, and counts as theirs.

use super::{Node, text_of};
use crate::Result;
use crate::process::{Process, Thread, processes, thread_count, threads};
use crate::time::{SECOND, TICK_NANOSECONDS};
use alloc::{format, string::String, vec::Vec};
use core::arch::x86_64::{__cpuid, __cpuid_count};
use core::fmt::Write;
use unikiln_hal::{PAGE_BYTES, memory_use, random, smp::cpu_count, time};

/// The names of `cpuid`'s bits: leaf 1's `edx` and `ecx`, and leaf 7's `ebx`.
const FLAGS: [&str; 3] = [
    "fpu vme de pse tsc msr pae mce cx8 apic - sep mtrr pge mca cmov pat pse36 - clflush - - - mmx fxsr sse sse2",
    "pni pclmulqdq - - - - - - - ssse3 - fma cx16 - - - - pcid - sse4_1 sse4_2 x2apic movbe popcnt - aes xsave - avx f16c \
     rdrand hypervisor",
    "- - - bmi1 - avx2 - smep bmi2 erms - - - - - - avx512f avx512dq rdseed adx - - - clflushopt clwb - - - avx512cd sha_ni \
     avx512bw avx512vl",
];

pub(super) fn first_cpu(_: Node, from: u32) -> Option<u32> {
    ((from as usize) < cpu_count()).then_some(from)
}

pub(super) fn cpu_list(_: Node) -> Result<Vec<u8>> {
    Ok(if cpu_count() == 1 { b"0\n".into() } else { format!("0-{}\n", cpu_count() - 1).into() })
}

pub(super) fn cpuinfo(_: Node) -> Result<Vec<u8>> {
    let spell = |words: &[u32]| -> String {
        words.iter().flat_map(|word| word.to_le_bytes()).filter(|&byte| byte != 0).map(char::from).collect()
    };
    let (first, basic) = (__cpuid(0), __cpuid(1));
    let vendor = spell(&[first.ebx, first.edx, first.ecx]);
    let name = spell(
        [2, 3, 4]
            .map(|leaf| __cpuid(0x8000_0000 + leaf))
            .map(|leaf| [leaf.eax, leaf.ebx, leaf.ecx, leaf.edx])
            .as_flattened(),
    );
    let (family, model) =
        ((basic.eax >> 8 & 15) + (basic.eax >> 20 & 255), basic.eax >> 4 & 15 | basic.eax >> 12 & 0xf0);
    let mut flags = String::new();
    for (names, bits) in
        FLAGS.iter().zip([basic.edx, basic.ecx, if first.eax >= 7 { __cpuid_count(7, 0).ebx } else { 0 }])
    {
        names
            .split(' ')
            .enumerate()
            .filter(|&(bit, name)| name != "-" && bits >> bit & 1 != 0)
            .for_each(|(_, name)| flags.extend([" ", name]));
    }
    let (mut text, count, khz) = (String::new(), cpu_count(), time::tsc_khz());
    for cpu in 0..count {
        let _ = writeln!(
            text,
            "processor\t: {cpu}\nvendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\nmodel name\t: {}\n\
             cpu MHz\t\t: {}.{:03}\nphysical id\t: 0\nsiblings\t: {count}\ncore id\t\t: {cpu}\ncpu cores\t: {count}\n\
             flags\t\t:{flags} syscall nx lm\n",
            name.trim_ascii(),
            khz / 1000,
            khz % 1000,
        );
    }
    Ok(text.into())
}

pub(super) fn meminfo(_: Node) -> Result<Vec<u8>> {
    let (memory, files, mut text) = (memory_use(), Process::first().folders().root.usage(), String::new());
    let (free, shared) = (memory.free_pages, (files.pages - files.free_pages) as usize);
    let cached = unikiln_fs::cached_pages() as usize;
    let names = "MemTotal: MemFree: MemAvailable: Buffers: Cached: SwapTotal: SwapFree: Shmem:";
    for (name, pages) in
        names.split(' ').zip([memory.total_pages, free, free + cached, 0, shared + cached, 0, 0, shared])
    {
        let _ = writeln!(text, "{name:<15} {:8} kB", pages * (PAGE_BYTES / 1024));
    }
    Ok(text.into())
}

/// The ticks that an average processor has spent busy, and idle.
fn ticks() -> [u64; 2] {
    let busy: u64 =
        processes().map(|process| process.cpu_nanoseconds() + process.children_cpu_nanoseconds()).sum();
    let busy = busy / cpu_count() as u64;
    [busy, time::now().saturating_sub(busy)].map(|time| time / TICK_NANOSECONDS)
}

fn runnable() -> usize {
    threads().filter(|thread| !thread.waker.is_waiting.load() && !thread.process.is_stopped()).count()
}

pub(super) fn stat(_: Node) -> Result<Vec<u8>> {
    let ([busy, idle], count) = (ticks(), cpu_count() as u64);
    let mut text = format!("cpu  {} 0 0 {} 0 0 0 0 0 0\n", busy * count, idle * count);
    (0..count).for_each(|cpu| _ = writeln!(text, "cpu{cpu} {busy} 0 0 {idle} 0 0 0 0 0 0"));
    let booted = time::epoch_offset() as u64 / SECOND;
    let _ = writeln!(
        text,
        "btime {booted}\nprocesses {}\nprocs_running {}\nprocs_blocked 0",
        Thread::last_id(),
        runnable()
    );
    Ok(text.into())
}

pub(super) fn uptime(_: Node) -> Result<Vec<u8>> {
    let (up, idle) = (time::now() / TICK_NANOSECONDS, ticks()[1] * cpu_count() as u64);
    Ok(format!("{}.{:02} {}.{:02}\n", up / 100, up % 100, idle / 100, idle % 100).into())
}

/// No averages are kept, which is also what `sysinfo` says.
pub(super) fn loadavg(_: Node) -> Result<Vec<u8>> {
    Ok(format!("0.00 0.00 0.00 {}/{} {}\n", runnable(), thread_count(), Thread::last_id()).into())
}

pub(super) fn host_name(_: Node) -> Result<Vec<u8>> {
    Ok((text_of(&crate::process::host_name()) + "\n").into())
}

pub(super) fn uuid(_: Node) -> Result<Vec<u8>> {
    let digits = b"xxxxxxxx-xxxx-4xxx-axxx-xxxxxxxxxxxx\n".iter().zip(random::bytes::<37>());
    Ok(digits
        .map(
            |(&form, random)| if form == b'x' { b"0123456789abcdef"[usize::from(random & 15)] } else { form },
        )
        .collect())
}
