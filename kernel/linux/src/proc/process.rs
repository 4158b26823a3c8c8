//! The files that describe a process or one of its threads, in the formats of `proc(5)`.

use super::{Node, memory_use, text_of};
use crate::memory::Layout;
use crate::process::{Process, Thread, control, find_thread, process_from, threads_from, usage};
use crate::signal::{Action, MAX_SIGNAL, bit};
use crate::time::TICK_NANOSECONDS;
use crate::{Errno, Result, budget, ids::Pid};
use alloc::{format, string::String, vec::Vec};
use core::{fmt::Write, ops::Range};

use unikiln_hal::PAGE_BYTES;
use unikiln_hal::sync::Shared;

const LIMITS: &str = "cpu time:seconds,file size:bytes,data size:bytes,stack size:bytes,core file size:bytes,\
    resident set:bytes,processes:processes,open files:files,locked memory:bytes,address space:bytes,file locks:locks,\
    pending signals:signals,msgqueue size:bytes,nice priority:,realtime priority:,realtime timeout:us";

pub(super) const STATUS_OF_INIT: &str = "Name:\tunikiln\nState:\tS (sleeping)\nTgid:\t1\nPid:\t1\nPPid:\t0\n\
    TracerPid:\t0\nUid:\t0\t0\t0\t0\nGid:\t0\t0\t0\t0\nThreads:\t1\n";

pub(super) fn stat_of_init(_: Node) -> Result<Vec<u8>> {
    Ok(format!("1 (unikiln) S 0 1 1 0 -1 {}20 0 1{}\n", "0 ".repeat(9), " 0".repeat(32)).into())
}

pub(super) fn first_process(_: Node, from: u32) -> Option<u32> {
    process_from(Pid(from)).map(|process| process.pid.0)
}

pub(super) fn first_thread(node: Node, from: u32) -> Option<u32> {
    let pid = node.process().ok()?.pid;
    let thread = threads_from(Pid(from)).find(|thread| thread.process.pid == pid && thread.is_alive())?;
    Some(thread.tid().0)
}

/// What a file is about: a process, and the thread that the node names or else its first.
struct Subject {
    process: Shared<Process>,
    /// A process that has ended has none.
    thread: Option<Shared<Thread>>,
    id: Pid,
}

impl Subject {
    fn of(node: Node) -> Result<Self> {
        let process = node.process()?;
        Ok(match Pid(node.number) {
            Pid::ZERO if node.pid != process.pid => {
                Self { thread: Some(find_thread(node.pid)?), id: node.pid, process }
            }
            Pid::ZERO => Self { thread: process.first_thread(), id: process.pid, process },
            id => Self { thread: Some(find_thread(id)?), id, process },
        })
    }

    fn name(&self) -> String {
        text_of(
            &self
                .thread
                .as_ref()
                .map_or_else(|| self.process.ledger.last_name(), |thread| *thread.name.lock()),
        )
    }

    fn state(&self) -> &'static str {
        match &self.thread {
            None => "Z (zombie)",
            Some(thread) if thread.tid() != self.id => "Z (zombie)",
            Some(thread) if thread.is_in_ptrace_stop() => "t (tracing stop)",
            Some(_) if self.process.is_stopped() => "T (stopped)",
            Some(thread) if thread.waker.is_asleep() => "S (sleeping)",
            Some(_) => "R (running)",
        }
    }

    /// The pages that are mapped, and that are resident.
    fn sizes(&self) -> [usize; 2] {
        self.process.memory().map_or([0; 2], |memory| {
            let mappings = memory.lock();
            [mappings.mapped_bytes() / PAGE_BYTES, mappings.resident_pages()]
        })
    }

    /// The signals that are pending for the thread and for the process, blocked, ignored and caught.
    fn signal_sets(&self) -> [u64; 5] {
        let with = |test: fn(&Action) -> bool| {
            (1..=MAX_SIGNAL).filter(|&signal| test(&self.process.action(signal))).map(bit).sum()
        };
        let [pending, blocked] =
            self.thread.as_ref().map_or([0; 2], |it| [it.own_pending_signals(), it.blocked()]);
        [
            pending,
            self.process.pending_signals(),
            blocked,
            with(Action::is_set_to_ignore),
            with(Action::has_handler),
        ]
    }
}

fn from_memory(node: Node, part: fn(&Layout) -> Range<usize>) -> Result<Vec<u8>> {
    let Some(memory) = node.process()?.memory() else { return Ok(Vec::new()) };
    let range = part(&memory.lock().layout);
    let mut bytes = budget::zeroed(range.len())?;
    Ok(if memory.read(range.start, &mut bytes).is_ok() { bytes } else { Vec::new() })
}

pub(super) fn command_line(node: Node) -> Result<Vec<u8>> {
    from_memory(node, |layout| layout.args.clone())
}

pub(super) fn environment(node: Node) -> Result<Vec<u8>> {
    from_memory(node, |layout| layout.env.clone())
}

pub(super) fn auxiliary(node: Node) -> Result<Vec<u8>> {
    from_memory(node, |layout| layout.auxiliary.clone())
}

pub(super) fn name(node: Node) -> Result<Vec<u8>> {
    Ok((Subject::of(node)?.name() + "\n").into())
}

pub(super) fn stat(node: Node) -> Result<Vec<u8>> {
    let subject = Subject::of(node)?;
    let (process, [mapped, resident]) = (&subject.process, subject.sizes());
    let own_thread = subject.thread.as_ref().filter(|_| node.number != 0);
    usage::keep_sampling();
    let used =
        [own_thread.map_or_else(|| process.usage(), |thread| thread.usage()), process.children_usage()];
    let (started, policy) =
        (process.started_at / TICK_NANOSECONDS, subject.thread.as_ref().map(|it| it.waker.policy()));
    let [parent, group, session] =
        [&process.parent, &process.group, &process.session].map(|id| id.get().0.into());
    let [pending, _, blocked, ignored, caught] = subject.signal_sets().map(|set| set as i64 & 0x7fff_ffff);
    let [kind, realtime, nice] =
        policy.map_or([0; 3], |it| [it.kind.into(), it.priority.into(), it.nice.into()]);
    let (priority, threads) =
        (if realtime == 0 { 20 + nice } else { -1 - realtime }, process.thread_count().max(1));
    // Numbered as in the manual, from 1.
    let mut fields = [0_i64; 53];
    fields[4..9].copy_from_slice(&[parent, group, session, 0, -1]);
    fields[10..12].copy_from_slice(&used.map(|it| it.faults as i64));
    fields[14..18].copy_from_slice(used.map(|it| it.ticks().map(u64::cast_signed)).as_flattened());
    fields[18..23].copy_from_slice(&[priority, nice, threads as i64, 0, started as i64]);
    fields[40..42].copy_from_slice(&[realtime, kind]);
    fields[23..26].copy_from_slice(&[(mapped * PAGE_BYTES) as i64, resident as i64, i64::MAX]);
    fields[31..35].copy_from_slice(&[pending, blocked, ignored, caught]);
    fields[38] = control::lock().exit_signal(process).into();
    fields[39] = subject.thread.as_ref().map_or(0, |thread| thread.waker.cpu() as i64);
    if let Some(memory) = process.memory() {
        let Layout { heap, args, env, auxiliary, .. } = &memory.lock().layout;
        fields[28] = auxiliary.start as i64;
        fields[47..52]
            .copy_from_slice(&[heap.start, args.start, args.end, env.start, env.end].map(|at| at as i64));
    }
    let mut text = format!("{} ({}) {}", subject.id, subject.name(), &subject.state()[..1]);
    fields[4..].iter().for_each(|field| _ = write!(text, " {field}"));
    Ok((text + "\n").into())
}

pub(super) fn status(node: Node) -> Result<Vec<u8>> {
    let subject = Subject::of(node)?;
    let process = &subject.process;
    let (name, state, umask, credentials) =
        (subject.name(), subject.state(), process.folders().umask, process.credentials());
    let mut text = format!(
        "Name:\t{name}\nUmask:\t{umask:04o}\nState:\t{state}\nTgid:\t{}\nPid:\t{}\nPPid:\t{}\nTracerPid:\t{}\n",
        process.pid,
        subject.id,
        process.parent.get(),
        subject.thread.as_ref().and_then(|it| it.attachment()).map_or(Pid::ZERO, |it| it.tracer.pid)
    );
    for (kind, label) in ["Uid", "Gid"].into_iter().enumerate() {
        let ([real, effective, saved], for_files) = (credentials.ids[kind], credentials.file_ids[kind]);
        let _ = writeln!(text, "{label}:\t{real}\t{effective}\t{saved}\t{for_files}");
    }
    let _ = write!(text, "FDSize:\t{}\nGroups:\t", process.descriptors.end().max(64));
    // A group takes at most 11 bytes, and the lines after the groups less than 2048.
    text.try_reserve(credentials.groups.len() * 11 + 2048)?;
    credentials.groups.iter().for_each(|group| _ = write!(text, "{group} "));
    text.push('\n');
    process.memory().inspect(|memory| memory_use::write_sizes(&mut text, &mut memory.lock()));
    let _ = writeln!(text, "Threads:\t{}", process.thread_count().max(1));
    for (label, set) in "SigPnd ShdPnd SigBlk SigIgn SigCgt".split(' ').zip(subject.signal_sets()) {
        let _ = writeln!(text, "{label}:\t{set:016x}");
    }
    let own = credentials.capabilities;
    let sets = [own.inheritable, own.permitted, own.effective, own.bounding, own.ambient];
    for (label, set) in "Inh Prm Eff Bnd Amb".split(' ').zip(sets) {
        let _ = writeln!(text, "Cap{label}:\t{set:016x}");
    }
    let _ = writeln!(text, "NoNewPrivs:\t{}", u8::from(credentials.has_no_new_privileges));
    if let Some(thread) = &subject.thread {
        let seccomp = thread.seccomp();
        let _ = writeln!(text, "Seccomp:\t{}\nSeccomp_filters:\t{}", seccomp.mode(), seccomp.filters().len());
        let (cpus, used) = (thread.waker.affinity().0, thread.usage());
        let _ = writeln!(
            text,
            "Cpus_allowed:\t{cpus:x}\nCpus_allowed_list:\t{}\nMems_allowed:\t00000001\nMems_allowed_list:\t0\n\
             voluntary_ctxt_switches:\t{}\nnonvoluntary_ctxt_switches:\t{}",
            super::machine::ranges(cpus),
            used.waits,
            used.preemptions
        );
    }
    Ok(text.into())
}

pub(super) fn limits(node: Node) -> Result<Vec<u8>> {
    let process = node.process()?;
    let mut text =
        String::from("Limit                     Soft Limit           Hard Limit           Units     \n");
    for (resource, label) in (0..).zip(LIMITS.split(',')) {
        let (name, unit) = label.split_once(':').unwrap_or_default();
        let values = process.limits.get(resource).ok_or(Errno::EINVAL)?;
        let [soft, hard] =
            values.map(|value| if value == u64::MAX { "unlimited".into() } else { format!("{value}") });
        let _ = writeln!(text, "Max {name:<21} {soft:<20} {hard:<20} {unit:<10}");
    }
    Ok(text.into())
}

pub(super) fn children(node: Node) -> Result<Vec<u8>> {
    let (control, mut text) = (control::lock(), Vec::new());
    // Children belong to the process, and are shown under its first thread.
    for child in control.children(node.pid, Pid::ZERO).filter(|_| node.number == node.pid.0) {
        super::append(&mut text, &[format!("{} ", child.process.pid).as_bytes()])?;
    }
    Ok(text)
}
