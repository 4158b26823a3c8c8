//! The sampling profile and the running counts, for a boot that asks for them.
//!
//! The kernel cannot be interrupted. So each time that it has finished something, it looks whether samples fell due
//! meanwhile, and gives them to that work, on top of the stack of the thread that it was done for.

use crate::Kernel;
use crate::report::quoted;
use crate::syscall::names;
use crate::task::scheduler::{NEVER, NOBODY};
use alloc::{format, string::String, vec::Vec};
use core::fmt::Write;
use unikiln_abi::{command_line::CommandLine, manifest::Manifest, record::Kind};
use unikiln_fs::{FilePage, Inode};
use unikiln_hal::{Trap, console, copy_from_user, counts, time};
use zerocopy::IntoBytes;

/// The mean time between samples, unless `unikiln.sample_ns` says otherwise.
const SAMPLE_NANOSECONDS: u64 = 2_000_000;
const COUNTS_NANOSECONDS: u64 = 100_000_000;
/// 2⁶⁴ divided by it: the multiplier of a Fibonacci hash.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
const MAX_FRAMES: usize = 48;
/// Packets are received and sent while the next thread is chosen.
pub const BETWEEN_THREADS: &str = "network and scheduler";
#[cfg(all(feature = "smp", target_os = "none"))]
pub const ENTRY_AND_EXIT: &str = "entry and exit";

pub struct Profile {
    sample_nanoseconds: u64,
    next_sample: u64,
    next_counts: u64,
    /// Where the root filesystem lies in memory.
    pub root_address: usize,
    /// The files that samples have named, by their numbers.
    objects: Vec<Inode>,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            sample_nanoseconds: SAMPLE_NANOSECONDS,
            next_sample: NEVER,
            next_counts: NEVER,
            root_address: 0,
            objects: Vec::new(),
        }
    }
}

impl Profile {
    pub fn new(manifest: Manifest, command_line: CommandLine) -> Self {
        let sample_nanoseconds =
            command_line.number(b"unikiln.sample_ns").unwrap_or(SAMPLE_NANOSECONDS).max(1);
        let [next_sample, next_counts] = [&b"profile"[..], b"counts"]
            .map(|subject| if manifest.traces(subject) { time::now() } else { NEVER });
        Self { sample_nanoseconds, next_sample, next_counts, ..Self::default() }
    }

    pub fn deadline(&self) -> u64 {
        self.next_sample.min(self.next_counts)
    }
}

impl Kernel {
    /// Handles a trap, and accounts for the time before it and in it.
    #[cold]
    pub fn handle_profiled(&mut self, trap: Trap) {
        self.account("");
        let number = self.thread().registers.rax;
        self.handle_slowly(trap);
        // Finding a call's name takes longer than most calls, so it waits until a sample needs it.
        let now = time::now();
        if now >= self.reports.profile.deadline() {
            let work = match trap {
                Trap::Syscall => names::name(number),
                Trap::Interrupt => "interrupt",
                Trap::PageFault { .. } | Trap::Exception => "page fault",
            };
            self.account_until(now, work);
        }
    }

    /// Chooses a thread, and has it interrupted when the next sample is due. Returns false if there is none.
    #[cold]
    pub fn choose_profiled_thread(&mut self) -> bool {
        // Since the last account the kernel has at most taken the interrupts that ended a sleep.
        self.account("interrupt");
        let has_thread = self.prepare_return();
        self.account(BETWEEN_THREADS);
        // A sleep needs no interrupts for its samples, which are all counted at its end.
        let profile = &self.reports.profile;
        self.interrupt_by(if has_thread { profile.deadline() } else { profile.next_counts });
        has_thread
    }

    /// As `idle`, and tells the sleep from the work before it.
    #[cold]
    #[cfg(not(all(feature = "smp", target_os = "none")))]
    pub fn idle_profiled(&mut self) {
        if self.prepare_to_sleep(NEVER) {
            self.account(BETWEEN_THREADS);
            unikiln_hal::idle();
            self.account("idle");
        }
        self.take_interrupts();
    }

    /// With several processors, a trap first waits for the lock and copies registers. That is not the program's work.
    #[cold]
    #[cfg(all(feature = "smp", target_os = "none"))]
    pub fn account_entry(&mut self, trapped_at: u64) {
        if trapped_at >= self.reports.profile.deadline() {
            self.account_until(trapped_at, "");
        }
        self.account(ENTRY_AND_EXIT);
    }

    /// Gives the samples that are due to `work`, which is empty for the program's own.
    #[inline]
    pub fn account(&mut self, work: &str) {
        let now = time::now();
        if now >= self.reports.profile.deadline() {
            self.account_until(now, work);
        }
    }

    #[cold]
    #[inline(never)]
    fn account_until(&mut self, now: u64, work: &str) {
        let profile = &mut self.reports.profile;
        if now >= profile.next_counts {
            (profile.next_counts, self.needs_attention) = (now + COUNTS_NANOSECONDS, true);
            report_counts();
        }
        if let Some(late) = now.checked_sub(profile.next_sample) {
            let period = profile.sample_nanoseconds;
            let (count, stack) = (1 + late / period, self.describe_stack());
            console::send(
                Kind::Report,
                format!(r#"{{"event":"sample","count":{count},"kernel":"{work}","stack":[{stack}]}}"#)
                    .as_bytes(),
            );
            // Gaps vary, or samples could keep in step with a loop. The time that sampling takes is left out.
            let gap = period / 2 + (now.wrapping_mul(GOLDEN_RATIO) >> 32) % period;
            self.reports.profile.next_sample += (count - 1) * period + gap + (time::now() - now);
            self.needs_attention = true;
        }
    }

    /// Innermost first, as far as frame pointers lead. Each frame is an object's number and an offset in its file.
    fn describe_stack(&mut self) -> String {
        let mut text = String::new();
        if self.current == NOBODY {
            return text;
        }
        let (mut address, mut frame) = (self.thread().registers.rip, self.thread().registers.rbp);
        for depth in 0..MAX_FRAMES {
            let region = self
                .memory()
                .regions
                .find(address)
                .filter(|region| region.protection.allows(unikiln_hal::Access::Execute));
            let Some(region) = region else { break };
            // A return address may already be the next function's.
            let offset = (address - region.start - depth.min(1).min(address - region.start)) as u64;
            let (object, offset) =
                region.file.map_or((-1, 0), |file| (self.object_number(file.inode), file.offset + offset));
            let _ = write!(text, "{}[{object},{offset}]", if depth == 0 { "" } else { "," });
            let mut link = [0; 2];
            if copy_from_user(frame, link.as_mut_bytes()).is_err() {
                break;
            }
            [frame, address] = link;
        }
        text
    }

    /// A new object is reported with its place in the root filesystem, where the host can read its symbols.
    fn object_number(&mut self, inode: Inode) -> isize {
        let number = self.reports.profile.objects.iter().position(|&known| known == inode).unwrap_or_else(|| {
            let name = self.memory().description.names.iter().find(|(known, _)| *known == inode).cloned();
            let mut path = name.map(|(_, name)| self.real_path(inode, &name)).unwrap_or_default();
            path.truncate(512);
            let profile = &mut self.reports.profile;
            let (offset, bytes) = match (self.fs.page(inode, 0), self.fs.stat(inode)) {
                (Ok(FilePage::Image(page)), Ok(stat)) => (page.as_ptr() as usize - profile.root_address, stat.size),
                _ => (0, 0),
            };
            let (number, path) = (profile.objects.len(), quoted(&path));
            profile.objects.push(inode);
            console::send(Kind::Report, format!(r#"{{"event":"object","number":{number},"path":{path},"offset":{offset},"bytes":{bytes}}}"#).as_bytes());
            number
        });
        number as isize
    }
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
