//! The sampling profile and the running counts, for a boot that asks for them.
//!
//! The kernel cannot be interrupted. So each time that a CPU has finished something, it looks whether samples fell due
//! meanwhile, and gives them to that work, on top of the stack of the thread that it was done for.

use crate::DIAGNOSTICS;
use crate::process::Process;
use crate::report::quoted;
use crate::sched::{NEVER, cpu};
use crate::task::Task;
use alloc::{format, string::String, vec::Vec};
use core::fmt::Write;
use unikiln_abi::{command_line::CommandLine, manifest::Manifest, record::Kind};
use unikiln_fs::{File, Key};
use unikiln_hal::sync::{AtomicBool, AtomicU64, Mutex, Once, PerCpu, Rank};
use unikiln_hal::{Access, console, copy_from_user, counts, per_cpu, time};
use zerocopy::IntoBytes;

/// The mean time between one CPU's samples, unless `unikiln.sample_ns` says otherwise.
const SAMPLE_NANOSECONDS: u64 = 2_000_000;
const COUNTS_NANOSECONDS: u64 = 100_000_000;
/// 2⁶⁴ divided by it: the multiplier of a Fibonacci hash.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
const MAX_FRAMES: usize = 48;

// The kinds of work that are not a system call or a fault.
pub const PROGRAM: &str = "";
pub const INTERRUPT: &str = "interrupt";
pub const IDLE: &str = "idle";
/// Packets are received and sent while the next thread is chosen.
pub const BETWEEN_THREADS: &str = "network and scheduler";

static IS_ON: AtomicBool = AtomicBool::new(false);
static PERIOD: AtomicU64 = AtomicU64::new(SAMPLE_NANOSECONDS);
static NEXT_SAMPLE: PerCpu<AtomicU64> = per_cpu!(AtomicU64::new(NEVER));
static NEXT_COUNTS: AtomicU64 = AtomicU64::new(NEVER);
/// The root filesystem, if it is in memory.
static ROOT: Once<&[u8]> = Once::new();
/// The files that samples have named, by their numbers. A file is reported under the lock, so before any sample names it.
static OBJECTS: Mutex<Vec<Key>> = Mutex::new(Rank::Control, Vec::new());

pub fn start(manifest: Manifest, command_line: CommandLine, root: &'static [u8]) {
    PERIOD.store(command_line.number(b"unikiln.sample_ns").unwrap_or(SAMPLE_NANOSECONDS).max(1));
    ROOT.set(root);
    let [sample_at, counts_at] = [&b"profile"[..], b"counts"]
        .map(|subject| if manifest.traces(subject) { time::now() } else { NEVER });
    NEXT_SAMPLE.iter().for_each(|next| next.store(sample_at));
    NEXT_COUNTS.store(counts_at);
    IS_ON.store(sample_at.min(counts_at) != NEVER);
}

#[inline(always)]
pub fn is_on() -> bool {
    DIAGNOSTICS && IS_ON.load()
}

/// When a running thread must be interrupted.
#[inline(always)]
pub fn deadline() -> u64 {
    if is_on() { NEXT_SAMPLE.get().load().min(NEXT_COUNTS.load()) } else { NEVER }
}

/// A halt needs no interrupts for its samples, which are all counted at its end.
#[inline(always)]
pub fn idle_deadline() -> u64 {
    if DIAGNOSTICS { NEXT_COUNTS.load() } else { NEVER }
}

/// Gives the samples that are due to `work`. The caller holds no lock.
#[inline(always)]
pub fn account(task: Option<&Task>, work: &'static str) {
    account_with(task, || work);
}

#[inline(always)]
pub fn account_with(task: Option<&Task>, work: impl FnOnce() -> &'static str) {
    if is_on()
        && let now = time::now()
        && now >= deadline()
    {
        take_samples(task, now, work());
    }
}

#[cold]
#[inline(never)]
fn take_samples(task: Option<&Task>, now: u64, work: &str) {
    let counts_at = NEXT_COUNTS.load();
    if now >= counts_at && NEXT_COUNTS.compare_exchange(counts_at, now + COUNTS_NANOSECONDS).is_ok() {
        report_counts();
    }
    let (next, period) = (NEXT_SAMPLE.get(), PERIOD.load());
    if let Some(late) = now.checked_sub(next.load()) {
        let (count, stack) = (1 + late / period, task.map(describe_stack).unwrap_or_default());
        let sample = format!(r#"{{"event":"sample","count":{count},"kernel":"{work}","stack":[{stack}]}}"#);
        console::send(Kind::Report, sample.as_bytes());
        // Gaps vary, or samples could keep in step with a loop. The time that sampling takes is left out.
        let gap = period / 2 + (now.wrapping_mul(GOLDEN_RATIO) >> 32) % period;
        next.fetch_add((count - 1) * period + gap + (time::now() - now));
    }
    cpu::need_attention();
}

/// Innermost first, as far as frame pointers lead. Each frame is an object's number and an offset in its file.
fn describe_stack(task: &Task) -> String {
    let (mut text, mut address, mut frame) = (String::new(), task.registers.rip, task.registers.rbp);
    for depth in 0..MAX_FRAMES {
        let region = task.memory.lock().regions().find(address).cloned();
        let Some(region) = region.filter(|region| region.protection.allows(Access::Execute)) else { break };
        // A return address may already be the next function's.
        let offset = region.offset_of((address - depth.min(1)).max(region.start));
        let object = region.view.map_or(-1, |view| object_number(&view.file) as isize);
        let _ = write!(text, "{}[{object},{offset}]", if depth == 0 { "" } else { "," });
        let mut link = [0; 2];
        if copy_from_user(frame, link.as_mut_bytes()).is_err() {
            break;
        }
        [frame, address] = link;
    }
    text
}

/// A new object is reported with its path and its size in the image, where the host can read its symbols.
fn object_number(file: &File) -> usize {
    let mut objects = OBJECTS.lock();
    objects.iter().position(|&known| known == file.key()).unwrap_or_else(|| {
        let mut path = file.path(&Process::first().folders().root).map(|path| path.text).unwrap_or_default();
        path.truncate(512);
        let start = file.in_image(0).first();
        let offset = start.and_then(|start| ROOT.element_offset(start)).unwrap_or(0);
        let bytes = start.map_or(0, |_| file.size());
        let (number, path) = (objects.len(), quoted(&path));
        let object = format!(
            r#"{{"event":"object","number":{number},"path":{path},"offset":{offset},"bytes":{bytes}}}"#
        );
        console::send(Kind::Report, object.as_bytes());
        objects.push(file.key());
        number
    })
}

fn report_counts() {
    let mut text = String::from(r#"{"event":"counts""#);
    for (name, count) in [
        ("system_calls", &counts::SYSTEM_CALLS),
        ("interrupts", &counts::INTERRUPTS),
        ("notifications", &counts::NOTIFICATIONS),
        ("page_faults", &counts::PAGE_FAULTS),
        ("thread_switches", &counts::THREAD_SWITCHES),
        ("bytes_copied", &counts::BYTES_COPIED),
    ] {
        let _ = write!(text, r#","{name}":{}"#, count.get());
    }
    console::send(Kind::Report, (text + "}").as_bytes());
}
