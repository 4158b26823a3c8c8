//! The files that describe the machine. CPU time is that of processes, and each CPU shows an equal part of it.

use super::Node;
use crate::Result;
use crate::process::usage::{Usage, keep_sampling};
use crate::process::{Process, Thread, load, thread_count};
use crate::sched::CpuSet;
use crate::time::{SECOND, TICK_NANOSECONDS};
use alloc::{format, string::String, vec::Vec};
use core::arch::x86_64::{__cpuid, __cpuid_count};
use core::fmt::Write;
use unikiln_hal::sync::{Rank, SpinLock};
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
    Ok((ranges(CpuSet::all().0) + "\n").into())
}

pub(super) fn cpu_map(_: Node) -> Result<Vec<u8>> {
    Ok(format!("{:x}\n", CpuSet::all().0).into())
}

pub(super) fn own_cpu_map(node: Node) -> Result<Vec<u8>> {
    Ok(format!("{:x}\n", 1 << node.number).into())
}

/// The bits that are set, as in `0-2,5`.
pub(super) fn ranges(mut bits: u32) -> String {
    let mut text = String::new();
    while bits != 0 {
        let first = bits.trailing_zeros();
        let last = first + (bits >> first).trailing_ones() - 1;
        let _ = if first == last { write!(text, "{first},") } else { write!(text, "{first}-{last},") };
        bits &= u32::MAX.unbounded_shl(last + 1);
    }
    text.pop();
    text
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
    let names = "MemTotal: MemFree: MemAvailable: Buffers: Cached: SwapCached: SwapTotal: SwapFree: Shmem: SReclaimable:";
    for (name, pages) in names.split(' ').zip([
        memory.total_pages,
        free,
        free + cached,
        0,
        shared + cached,
        0,
        0,
        0,
        shared,
        0,
    ]) {
        let _ = writeln!(text, "{name:<15} {:8} kB", pages * (PAGE_BYTES / 1024));
    }
    // There is no pool of huge pages for `MAP_HUGETLB`.
    Ok((text + "HugePages_Total:       0\nHugePages_Free:        0\nHugepagesize:       2048 kB\n").into())
}

pub(super) fn node_meminfo(_: Node) -> Result<Vec<u8>> {
    let [total, free] =
        [memory_use().total_pages, memory_use().free_pages].map(|pages| pages * (PAGE_BYTES / 1024));
    let used = total - free;
    Ok(format!(
        "Node 0 MemTotal: {total:14} kB\nNode 0 MemFree: {free:15} kB\nNode 0 MemUsed: {used:15} kB\n"
    )
    .into())
}

pub(super) fn vmstat(_: Node) -> Result<Vec<u8>> {
    let (free, faults) = (memory_use().free_pages, Usage::of_machine().faults);
    Ok(format!("nr_free_pages {free}\npswpin 0\npswpout 0\npgfault {faults}\n").into())
}

/// The ticks that an average processor has spent in programs, in the kernel, and idle.
fn ticks(used: Usage) -> [u64; 3] {
    let [user, system] = used.ticks().map(|ticks| ticks / cpu_count() as u64);
    [user, system, (time::now() / TICK_NANOSECONDS).saturating_sub(user + system)]
}

pub(super) fn stat(_: Node) -> Result<Vec<u8>> {
    keep_sampling();
    let (used, count) = (Usage::of_machine(), cpu_count() as u64);
    let [user, system, idle] = ticks(used);
    let mut text = format!("cpu  {} 0 {} {} 0 0 0 0 0 0\n", user * count, system * count, idle * count);
    (0..count).for_each(|cpu| _ = writeln!(text, "cpu{cpu} {user} 0 {system} {idle} 0 0 0 0 0 0"));
    let (switches, booted) = (used.waits + used.preemptions, time::epoch_offset() as u64 / SECOND);
    let _ = writeln!(
        text,
        "ctxt {switches}\nbtime {booted}\nprocesses {}\nprocs_running {}\nprocs_blocked 0",
        Thread::last_id(),
        load::runnable()
    );
    Ok(text.into())
}

pub(super) fn uptime(_: Node) -> Result<Vec<u8>> {
    let (up, idle) = (time::now() / TICK_NANOSECONDS, ticks(Usage::of_machine())[2] * cpu_count() as u64);
    Ok(format!("{}.{:02} {}.{:02}\n", up / 100, up % 100, idle / 100, idle % 100).into())
}

pub(super) fn loadavg(_: Node) -> Result<Vec<u8>> {
    let mut text = String::new();
    for hundredths in load::averages().map(|average| (average * 100 + load::ONE / 2) / load::ONE) {
        let _ = write!(text, "{}.{:02} ", hundredths / 100, hundredths % 100);
    }
    Ok(format!("{text}{}/{} {}\n", load::runnable(), thread_count(), Thread::last_id()).into())
}

pub(super) fn boot_id(node: Node) -> Result<Vec<u8>> {
    static ID: SpinLock<Option<Vec<u8>>> = SpinLock::new(Rank::Leaf, None);
    let new = uuid(node)?;
    Ok(ID.lock().get_or_insert(new).clone())
}

pub(super) fn uuid(_: Node) -> Result<Vec<u8>> {
    let digits = b"xxxxxxxx-xxxx-4xxx-axxx-xxxxxxxxxxxx\n".iter().zip(random::bytes::<37>());
    Ok(digits
        .map(
            |(&form, random)| if form == b'x' { b"0123456789abcdef"[usize::from(random & 15)] } else { form },
        )
        .collect())
}
