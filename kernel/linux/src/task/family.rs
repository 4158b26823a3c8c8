//! Parents and children: making a process, stopping and continuing it, and telling its parent.

use super::{Process, ProcessId};
use crate::Kernel;
use crate::file::{Object, watch::IN};
use crate::signal::{Info, Target};
use alloc::{boxed::Box, vec::Vec};
use linux_raw_sys::general::*;

/// A change in a process that `wait` reports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Exited(u8),
    Killed(u8),
    Stopped(u8),
    Continued,
}

impl Status {
    /// As `wait4` gives it.
    pub fn encode(self) -> u32 {
        match self {
            Self::Exited(code) => u32::from(code) << 8,
            Self::Killed(signal) => signal.into(),
            Self::Stopped(signal) => u32::from(signal) << 8 | 0x7f,
            Self::Continued => 0xffff,
        }
    }

    pub fn info(self, signal: u32, child: &Process) -> Info {
        let (code, value) = match self {
            Self::Exited(code) => (CLD_EXITED, code),
            Self::Killed(signal) => (CLD_KILLED, signal),
            Self::Stopped(signal) => (CLD_STOPPED, signal),
            Self::Continued => (CLD_CONTINUED, SIGCONT as u8),
        };
        Info {
            value: value.into(),
            ..Info::new(signal, code as i32, [child.pid, child.credentials.real().uid])
        }
    }
}

impl Kernel {
    /// A copy of the current process, with no threads yet.
    pub fn copy_process(&mut self, pid: u32, parent: Option<ProcessId>) -> ProcessId {
        let own = &self.processes[self.current_process];
        let mut child = Box::new(Process::new(pid, own.workdir, own.credentials, own.settings.clone()));
        (child.descriptors, child.signals.actions, child.parent) =
            (own.descriptors.clone(), own.signals.actions, parent);
        // Holding what is already held cannot fail, and `/proc` needs no holding.
        let _ = self.fs.hold(child.workdir);
        child.descriptors.iter().for_each(|(_, entry)| self.hold_file(entry.file()));
        let id = self.processes.insert(child);
        parent.into_iter().for_each(|parent| self.processes[parent].children.push(id));
        id
    }

    pub fn parent_pid(&self, id: ProcessId) -> u32 {
        self.processes[id].parent.map_or(1, |parent| self.processes[parent].pid)
    }

    pub fn stop_process(&mut self, id: ProcessId, signal: u32) {
        // Nothing would continue a group that has no parent in its session, so a terminal's signals pass it by.
        if self.processes[id].is_stopped
            || signal != SIGSTOP && self.is_orphaned(self.processes[id].settings.group)
        {
            return;
        }
        self.processes[id].is_stopped = true;
        self.wake_each(self.processes[id].threads.clone());
        self.tell_parent(id, Status::Stopped(signal as u8));
    }

    pub fn continue_process(&mut self, id: ProcessId) {
        if core::mem::take(&mut self.processes[id].is_stopped) {
            self.wake_each(self.processes[id].threads.clone());
            self.tell_parent(id, Status::Continued);
        }
    }

    fn is_orphaned(&self, group: u32) -> bool {
        !self.processes.iter().any(|(_, member)| {
            let parent = member.parent.map(|parent| &self.processes[parent].settings);
            member.settings.group == group
                && parent
                    .is_some_and(|parent| parent.group != group && parent.session == member.settings.session)
        })
    }

    /// Removes a process that has ended, if nobody will wait for it.
    pub(super) fn tell_parent(&mut self, id: ProcessId, news: Status) {
        let has_ended = matches!(news, Status::Exited(_) | Status::Killed(_));
        self.processes[id].news = Some(news);
        let mut is_awaited = false;
        if let Some(parent) = self.processes[id].parent {
            let action = *self.processes[parent].signals.action(SIGCHLD);
            let signal = if has_ended { self.processes[id].exit_signal } else { SIGCHLD };
            is_awaited = signal != SIGCHLD || !action.is_set_to_ignore() && !action.has(SA_NOCLDWAIT);
            if signal != 0 && (has_ended || !action.has(SA_NOCLDSTOP)) {
                let _ = self.send_signal(Target::Process(parent), news.info(signal, &self.processes[id]));
            }
            let waiters = core::mem::take(&mut self.processes[parent].waiters);
            self.wake_each(waiters);
        }
        if has_ended && !is_awaited {
            self.reap(id);
        }
    }

    pub fn reap(&mut self, id: ProcessId) {
        let child = self.processes.remove(id);
        if let Some(parent) = child.parent.map(|parent| &mut self.processes[parent]) {
            parent.children.retain(|&other| other != id);
            parent.children_cpu_nanoseconds += child.cpu_nanoseconds + child.children_cpu_nanoseconds;
        }
    }

    pub(super) fn orphan_children(&mut self, id: ProcessId) {
        let ancestors =
            core::iter::successors(self.processes[id].parent, |&parent| self.processes[parent].parent);
        let adopter = { ancestors }.find(|&ancestor| self.processes[ancestor].adopts_orphans);
        for child in core::mem::take(&mut self.processes[id].children) {
            adopter.into_iter().for_each(|adopter| self.processes[adopter].children.push(child));
            let process = &mut self.processes[child];
            (process.parent, process.exit_signal) = (adopter, SIGCHLD);
            match (process.news.filter(|_| process.threads.is_empty()), process.orphan_signal) {
                (Some(ending), _) => self.tell_parent(child, ending),
                (_, 0) => {}
                (_, signal) => {
                    _ = self.send_signal(Target::Process(child), Info::new(signal, SI_USER as i32, [0; 2]))
                }
            }
        }
    }

    /// Lets the thread that made this process with `vfork` go on.
    pub(super) fn release_lender(&mut self, id: ProcessId) {
        if let Some(thread) =
            self.processes[id].lender.take().and_then(|tid| self.find_thread(tid as i32).ok())
        {
            self.threads[thread].call.awaits_child = false;
            self.wake(thread);
        }
    }

    /// Makes the descriptors that stand for a process readable.
    pub(super) fn notify_process_files(&mut self, pid: u32) {
        let files = self
            .files
            .iter()
            .filter(|(_, file)| matches!(file.object, Object::Process(other) if other == pid));
        let files: Vec<_> = files.map(|(id, _)| id).collect();
        self.notify_each(files, IN);
    }
}
