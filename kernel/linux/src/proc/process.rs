//! The files that describe a process or one of its threads, in the formats of `proc(5)`.

use super::Node;
use crate::file::{FileId, Object};
use crate::memory::space::{AddressSpace, Description, SpaceId};
use crate::signal::Action;
use crate::task::{ProcessId, State, Thread};
use crate::time::TICK_NANOSECONDS;
use crate::{Errno, Kernel, Result};
use alloc::{format, string::String, vec::Vec};
use core::{fmt::Write, ops::Range};
use unikiln_hal::PAGE_BYTES;

const LIMITS: &str = "cpu time:seconds,file size:bytes,data size:bytes,stack size:bytes,core file size:bytes,\
    resident set:bytes,processes:processes,open files:files,locked memory:bytes,address space:bytes,file locks:locks,\
    pending signals:signals,msgqueue size:bytes,nice priority:,realtime priority:,realtime timeout:us";

/// Few and nearly in order, so that the library's sort is not worth its size.
fn sorted(numbers: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut list = Vec::new();
    numbers.for_each(|number| list.insert(list.partition_point(|&other| other < number), number));
    list
}

pub(super) fn all(k: &mut Kernel, _: Node) -> Vec<u32> {
    sorted(k.processes.iter().map(|(_, process)| process.pid))
}

pub(super) fn threads(k: &mut Kernel, node: Node) -> Vec<u32> {
    k.process_in(node)
        .map(|id| sorted(k.live_threads(id).map(|thread| k.threads[thread].tid)))
        .unwrap_or_default()
}

pub(super) fn descriptors(k: &mut Kernel, node: Node) -> Vec<u32> {
    k.process_in(node)
        .map(|id| k.processes[id].descriptors.iter().map(|(number, _)| number as u32).collect())
        .unwrap_or_default()
}

/// What a descriptor's link says.
pub(super) fn describe(k: &mut Kernel, id: FileId) -> Vec<u8> {
    let file = &k.files[id];
    let kind = match (&file.object, file.inode, file.name.clone()) {
        (_, Some(inode), Some(name)) => return k.real_path(inode, &name),
        (Object::Regular, ..) => return b"/memfd: (deleted)".into(),
        (Object::Pipe(_) | Object::Device(_), ..) => return format!("pipe:[{}]", k.number_of(id)).into(),
        (Object::Counter { .. }, ..) => "eventfd",
        (Object::Epoll(_), ..) => "eventpoll",
        (Object::Timer(_), ..) => "timerfd",
        (Object::Signals(_), ..) => "signalfd",
        (Object::Process(_), ..) => "pidfd",
        (Object::Inotify(_), ..) => return b"anon_inode:inotify".into(),
        _ => return format!("socket:[{}]", k.number_of(id)).into(),
    };
    format!("anon_inode:[{kind}]").into()
}

pub(super) fn own_folder(k: &mut Kernel, _: Node) -> Result<Vec<u8>> {
    Ok(format!("{}", k.process().pid).into())
}

pub(super) fn own_thread_folder(k: &mut Kernel, _: Node) -> Result<Vec<u8>> {
    Ok(format!("{}/task/{}", { k.process().pid }, k.thread().tid).into())
}

pub(super) fn workdir(k: &mut Kernel, node: Node) -> Result<Vec<u8>> {
    Ok(k.fs.path_of(k.processes[k.process_in(node)?].workdir)?)
}

pub(super) fn program(k: &mut Kernel, node: Node) -> Result<Vec<u8>> {
    Ok(k.spaces[space(k, node)?.ok_or(Errno::ENOENT)?].description.program.clone())
}

/// The node's thread, or else its process's first. A process that has ended has none.
fn thread(k: &Kernel, node: Node) -> Result<Option<&Thread>> {
    let mut threads = k.live_threads(k.process_in(node)?).map(|id| &*k.threads[id]);
    Ok(threads.find(|thread| node.number == 0 || thread.tid == node.number))
}

fn space(k: &Kernel, node: Node) -> Result<Option<SpaceId>> {
    Ok(thread(k, node)?.map(|thread| thread.space))
}

fn from_memory(k: &mut Kernel, node: Node, part: fn(&Description) -> Range<usize>) -> Result<Vec<u8>> {
    let Some(space) = space(k, node)? else { return Ok(Vec::new()) };
    let range = part(&k.spaces[space].description);
    Ok(k.in_space(space, |k| k.read_array(range.start, range.len())).unwrap_or_default())
}

pub(super) fn command_line(k: &mut Kernel, node: Node) -> Result<Vec<u8>> {
    from_memory(k, node, |description| description.args.clone())
}

pub(super) fn environment(k: &mut Kernel, node: Node) -> Result<Vec<u8>> {
    from_memory(k, node, |description| description.env.clone())
}

pub(super) fn auxiliary(k: &mut Kernel, node: Node) -> Result<Vec<u8>> {
    from_memory(k, node, |description| description.auxiliary.clone())
}

fn short_name(k: &Kernel, node: Node) -> Result<String> {
    let name = thread(k, node)?.map_or(&[][..], |thread| &thread.name);
    Ok(String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default()).into())
}

pub(super) fn name(k: &mut Kernel, node: Node) -> Result<Vec<u8>> {
    Ok((short_name(k, node)? + "\n").into())
}

fn state(k: &Kernel, node: Node) -> Result<&'static str> {
    Ok(match thread(k, node)? {
        None => "Z (zombie)",
        Some(thread) if k.processes[thread.process].is_stopped => "T (stopped)",
        Some(thread) if thread.state == State::Runnable => "R (running)",
        Some(_) => "S (sleeping)",
    })
}

/// The pages that are mapped, and that are resident.
fn sizes(k: &mut Kernel, node: Node) -> Result<[usize; 2]> {
    let count = |space: &mut AddressSpace| {
        [
            space.regions.iter().map(|region| (region.end - region.start) / PAGE_BYTES).sum(),
            space.resident_pages(),
        ]
    };
    Ok(space(k, node)?.map_or([0; 2], |id| count(&mut k.spaces[id])))
}

/// The signals that are pending for the thread and for the process, blocked, ignored and caught.
fn signal_sets(k: &Kernel, node: Node, id: ProcessId) -> Result<[u64; 5]> {
    let signals = &k.processes[id].signals;
    let with = |test: fn(&Action) -> bool| {
        signals.actions.iter().rev().fold(0, |set, action| set << 1 | u64::from(test(action)))
    };
    let [pending, blocked] =
        thread(k, node)?.map_or([0; 2], |thread| [thread.signals.pending.set, thread.signals.blocked]);
    Ok([pending, signals.pending.set, blocked, with(Action::is_set_to_ignore), with(Action::has_handler)])
}

pub(super) fn stat(k: &mut Kernel, node: Node) -> Result<Vec<u8>> {
    let (id, [mapped, resident]) = (k.process_in(node)?, sizes(k, node)?);
    k.count_cpu_time();
    let (process, thread) = (&k.processes[id], thread(k, node)?);
    let used =
        thread.filter(|_| node.number != 0).map_or(process.cpu_nanoseconds, |thread| thread.cpu_nanoseconds);
    let mut fields = [0_i64; 53];
    let [pending, _, blocked, ignored, caught] =
        signal_sets(k, node, id)?.map(|set| set as i64 & 0x7fff_ffff);
    let [used, children, started] = [used, process.children_cpu_nanoseconds, process.started_at]
        .map(|time| (time / TICK_NANOSECONDS) as i64);
    let (nice, threads) = (i64::from(process.settings.nice), process.threads.len() as i64);
    fields[4..9].copy_from_slice(&[
        k.parent_pid(id).into(),
        process.settings.group.into(),
        process.settings.session.into(),
        0,
        -1,
    ]);
    fields[14..26].copy_from_slice(&[
        used,
        0,
        children,
        0,
        20 + nice,
        nice,
        threads,
        0,
        started,
        (mapped * PAGE_BYTES) as i64,
        resident as i64,
        i64::MAX,
    ]);
    fields[31..35].copy_from_slice(&[pending, blocked, ignored, caught]);
    fields[38] = process.exit_signal.into();
    if let Some(space) = thread.map(|thread| &k.spaces[thread.space]) {
        let Description { args, env, auxiliary, .. } = &space.description;
        fields[28] = auxiliary.start as i64;
        fields[47..52].copy_from_slice(
            &[space.heap.start, args.start, args.end, env.start, env.end].map(|address| address as i64),
        );
    }
    let mut text = format!(
        "{} ({}) {}",
        if node.number == 0 { node.pid } else { node.number },
        short_name(k, node)?,
        &state(k, node)?[..1]
    );
    fields[4..].iter().for_each(|field| _ = write!(text, " {field}"));
    Ok((text + "\n").into())
}

pub(super) fn statm(k: &mut Kernel, node: Node) -> Result<Vec<u8>> {
    sizes(k, node).map(|[mapped, resident]| format!("{mapped} {resident} 0 0 0 0 0\n").into())
}

pub(super) fn status(k: &mut Kernel, node: Node) -> Result<Vec<u8>> {
    let (id, [mapped, resident]) =
        (k.process_in(node)?, sizes(k, node)?.map(|pages| pages * (PAGE_BYTES / 1024)));
    let (process, tid) = (&k.processes[id], if node.number == 0 { node.pid } else { node.number });
    let (name, state, umask, parent) =
        (short_name(k, node)?, state(k, node)?, process.settings.umask, k.parent_pid(id));
    let mut text = format!(
        "Name:\t{name}\nUmask:\t{umask:04o}\nState:\t{state}\nTgid:\t{}\nPid:\t{tid}\nPPid:\t{parent}\nTracerPid:\t0\n",
        node.pid
    );
    for (label, [real, effective, saved]) in ["Uid", "Gid"].into_iter().zip(process.credentials.ids) {
        let _ = writeln!(text, "{label}:\t{real}\t{effective}\t{saved}\t{effective}");
    }
    let _ = write!(text, "FDSize:\t{}\nGroups:\t", process.descriptors.end().max(64));
    process.credentials.groups.iter().for_each(|group| _ = write!(text, "{group} "));
    let _ = writeln!(
        text,
        "\nVmSize:\t{mapped:8} kB\nVmRSS:\t{resident:8} kB\nVmSwap:\t       0 kB\nThreads:\t{}",
        process.threads.len()
    );
    for (label, set) in "SigPnd ShdPnd SigBlk SigIgn SigCgt".split(' ').zip(signal_sets(k, node, id)?) {
        let _ = writeln!(text, "{label}:\t{set:016x}");
    }
    let own = process.credentials.capabilities;
    for (label, set) in "Inh Prm Eff Bnd Amb".split(' ').zip([
        own.inheritable,
        own.permitted,
        own.effective,
        own.bounding,
        own.ambient,
    ]) {
        let _ = writeln!(text, "Cap{label}:\t{set:016x}");
    }
    let _ = writeln!(text, "Cpus_allowed:\t{:x}", thread(k, node)?.map_or(0, |thread| thread.affinity));
    Ok(text.into())
}

pub(super) fn limits(k: &mut Kernel, node: Node) -> Result<Vec<u8>> {
    let mut text =
        String::from("Limit                     Soft Limit           Hard Limit           Units     \n");
    for (label, values) in LIMITS.split(',').zip(k.processes[k.process_in(node)?].settings.limits) {
        let (name, unit) = label.split_once(':').unwrap_or_default();
        let [soft, hard] =
            values.map(|value| if value == u64::MAX { "unlimited".into() } else { format!("{value}") });
        let _ = writeln!(text, "Max {name:<21} {soft:<20} {hard:<20} {unit:<10}");
    }
    Ok(text.into())
}

pub(super) fn maps(k: &mut Kernel, node: Node) -> Result<Vec<u8>> {
    let (Some(id), mut text) = (space(k, node)?, Vec::new()) else { return Ok(Vec::new()) };
    for region in k.spaces[id].regions.iter().copied().collect::<Vec<_>>() {
        let space = &k.spaces[id];
        let holds = |range: &Range<usize>| region.start < range.end && range.start < region.end;
        let name = match region
            .file
            .map(|file| space.description.names.iter().find(|(inode, _)| *inode == file.inode).cloned())
        {
            Some(Some((inode, name))) => k.real_path(inode, &name),
            Some(None) => b"/dev/zero (deleted)".into(),
            None if holds(&space.stack) => b"[stack]".into(),
            None if holds(&space.heap) && !space.heap.is_empty() => b"[heap]".into(),
            None if region.start == space.description.vdso => b"[vdso]".into(),
            None => Vec::new(),
        };
        let bits = region.protection.bits() | u32::from(region.is_shared()) << 3;
        let access: String = ["-r", "-w", "-x", "ps"]
            .iter()
            .enumerate()
            .map(|(bit, letters)| char::from(letters.as_bytes()[bits as usize >> bit & 1]))
            .collect();
        let (offset, device, inode) = region.file.map_or((0, 0, 0), |file| (file.offset, 1, file.inode.0));
        let line =
            format!("{:08x}-{:08x} {access} {offset:08x} 00:0{device} {inode} ", region.start, region.end);
        let width = if name.is_empty() { 0 } else { 73 };
        text.extend([format!("{line:width$}").as_bytes(), &name, b"\n"].concat());
    }
    Ok(text)
}
