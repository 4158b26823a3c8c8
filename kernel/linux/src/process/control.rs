//! The tree of processes, with their groups and sessions, behind one sleeping lock.
//!
//! Only calls that make, end, stop or look for a process take the lock, and they hold it briefly. Nothing copies
//! to or from a program, or walks a path, under it. A child is in its parent's list until it is reaped.

use super::{CHILD_CHANGED, Process, Thread, WaitStatus};
use crate::sched::IN;
use crate::signal::Info;
use crate::{Errno, Result, errno::ensure, ids::Pid};
use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;
use core::ops::Bound;
use linux_raw_sys::general::{SA_NOCLDSTOP, SA_NOCLDWAIT, SI_USER, SIGCHLD};
use unikiln_hal::sync::{Mutex, MutexGuard, Rank, Shared};

static CONTROL: Mutex<Control> =
    Mutex::new(Rank::Control, Control { nodes: BTreeMap::new(), tracees: Vec::new() });

pub fn lock() -> MutexGuard<'static, Control> {
    CONTROL.lock()
}

pub struct Control {
    nodes: BTreeMap<Pid, Node>,
    pub(super) tracees: Vec<Shared<Thread>>,
}

struct Node {
    process: Shared<Process>,
    /// In the order of their ids.
    children: VecDeque<Child>,
}

impl Node {
    /// Where the child with this id is, or would be.
    fn place_of(&self, pid: Pid) -> usize {
        self.children.partition_point(|child| child.process.pid < pid)
    }

    fn adopt(&mut self, child: Child) {
        self.children.insert(self.place_of(child.process.pid), child);
    }
}

/// A process as its parent sees it.
pub struct Child {
    pub process: Shared<Process>,
    /// What the parent gets when it ends, or 0.
    pub exit_signal: u32,
    /// What the parent has not yet been told by `wait`.
    pub wait_status: Option<WaitStatus>,
    has_executed: bool,
}

/// Whose child a new process is.
#[derive(Clone, Copy)]
pub enum Parentage {
    Caller {
        exit_signal: u32,
    },
    /// `CLONE_PARENT`. It ends with the caller's own signal, or the caller could send any to a parent of another user.
    CallersParent,
}

impl Control {
    pub(super) fn insert(&mut self, process: Shared<Process>) {
        self.nodes.insert(process.pid, Node { process, children: VecDeque::new() });
    }

    /// Puts the one thread of a process that `caller` has forked in the tables, and in the caller's group and session.
    pub fn add_child(
        &mut self,
        caller: &Thread,
        thread: &Shared<Thread>,
        parentage: Parentage,
    ) -> Result<()> {
        let (forker, process) = (&caller.process, &thread.process);
        let (parent, exit_signal) = match parentage {
            Parentage::Caller { exit_signal } => (forker.pid, exit_signal),
            Parentage::CallersParent => (forker.parent.get(), self.exit_signal(forker)),
        };
        process.parent.set(parent);
        process.group.set(forker.group.get());
        process.session.set(forker.session.get());
        let mut parent = self.nodes.get_mut(&parent);
        parent.as_mut().map_or(Ok(()), |parent| parent.children.try_reserve(1))?;
        thread.register(Some(caller))?;
        let child = Child { process: process.clone(), exit_signal, wait_status: None, has_executed: false };
        if let Some(parent) = parent {
            parent.adopt(child);
        }
        self.insert(process.clone());
        Ok(())
    }

    pub fn get(&self, pid: Pid) -> Option<&Shared<Process>> {
        self.nodes.get(&pid).map(|node| &node.process)
    }

    pub(super) fn after(&self, pid: Pid) -> Option<&Shared<Process>> {
        self.nodes.range((Bound::Excluded(pid), Bound::Unbounded)).next().map(|(_, node)| &node.process)
    }

    fn all(&self) -> impl Iterator<Item = &Process> {
        self.nodes.values().map(|node| &*node.process)
    }

    /// Whether a process, a group or a session has this id.
    pub(super) fn uses(&self, id: Pid) -> bool {
        self.all().any(|it| [it.pid, it.group.get(), it.session.get()].contains(&id))
    }

    /// Those whose ids are `from` or higher, in order.
    pub fn children(&self, parent: Pid, from: Pid) -> impl Iterator<Item = &Child> {
        self.nodes.get(&parent).into_iter().flat_map(move |node| node.children.range(node.place_of(from)..))
    }

    /// `None` for the first process, and for orphans.
    fn as_child(&mut self, process: &Process) -> Option<&mut Child> {
        let parent = self.nodes.get_mut(&process.parent.get())?;
        let at = parent.place_of(process.pid);
        parent.children.get_mut(at)
    }

    pub fn exit_signal(&mut self, process: &Process) -> u32 {
        self.as_child(process).map_or(SIGCHLD, |child| child.exit_signal)
    }

    pub fn note_exec(&mut self, process: &Process) {
        self.as_child(process).into_iter().for_each(|child| child.has_executed = true);
    }

    /// Whether no member of a group has a parent that is in the same session and in another group.
    pub(super) fn is_orphaned(&self, group: Pid) -> bool {
        !self.all().filter(|member| member.group.get() == group).any(|member| {
            let parent = self.get(member.parent.get());
            parent.is_some_and(|it| it.group.get() != group && it.session.get() == member.session.get())
        })
    }

    pub fn has_group(&self, session: Pid, group: Pid) -> bool {
        self.all().any(|member| member.group.get() == group && member.session.get() == session)
    }

    /// `setpgid`.
    pub fn set_group(&mut self, caller: &Process, process: &Process, group: Pid) -> Result<()> {
        let (session, is_child) = (caller.session.get(), process.parent.get() == caller.pid);
        ensure(is_child || process.pid == caller.pid, Errno::ESRCH)?;
        ensure(process.session.get() == session && session != process.pid, Errno::EPERM)?;
        ensure(!is_child || self.as_child(process).is_none_or(|child| !child.has_executed), Errno::EACCES)?;
        ensure(group == process.pid || self.has_group(session, group), Errno::EPERM)?;
        process.group.set(group);
        Ok(())
    }

    /// `setsid`.
    pub fn start_session(&mut self, leader: &Process) -> Result<()> {
        ensure(self.all().all(|other| other.group.get() != leader.pid), Errno::EPERM)?;
        self.make_leader(leader);
        Ok(())
    }

    /// For a process whose group has no other member.
    pub fn make_leader(&mut self, leader: &Process) {
        leader.group.set(leader.pid);
        leader.session.set(leader.pid);
    }

    /// For a process that has let go of all it held.
    pub fn end(&mut self, process: &Process) {
        self.detach_all(process.pid);
        self.orphan_children(process);
        process.has_ended.store(true);
        if !self.tell_leaders_tracer(process) {
            self.tell_parent(process, process.final_status());
        }
        process.watchers.notify(IN);
    }

    /// Reaps a process that has ended, if nobody will wait for it.
    pub(super) fn tell_parent(&mut self, process: &Process, status: WaitStatus) {
        let mut is_awaited = false;
        if let Some(parent) = self.get(process.parent.get()).cloned()
            && let Some(child) = self.as_child(process)
        {
            child.wait_status = Some(status);
            let action = parent.action(SIGCHLD);
            let signal = if status.is_final() { child.exit_signal } else { SIGCHLD };
            is_awaited = signal != SIGCHLD || !action.is_set_to_ignore() && !action.has(SA_NOCLDWAIT);
            if signal != 0 && (status.is_final() || !action.has(SA_NOCLDSTOP)) {
                parent.signal(status.info(signal, process));
            }
            parent.watchers.notify(CHILD_CHANGED);
        }
        if status.is_final() && !is_awaited {
            process.bequeath_usage(None);
            self.reap(process);
        }
    }

    /// For a change that `wait` has reported. A process that has ended is removed.
    pub fn acknowledge(&mut self, process: &Process) {
        if self.as_child(process).and_then(|child| child.wait_status.take()).is_some_and(WaitStatus::is_final)
        {
            process.bequeath_usage(self.get(process.parent.get()).map(|parent| &**parent));
            self.reap(process);
        }
    }

    pub fn reap(&mut self, process: &Process) {
        self.nodes.remove(&process.pid);
        if let Some(parent) = self.nodes.get_mut(&process.parent.get()) {
            parent.children.remove(parent.place_of(process.pid));
        }
    }

    fn orphan_children(&mut self, process: &Process) {
        let Some(node) = self.nodes.get_mut(&process.pid).filter(|node| !node.children.is_empty()) else {
            return;
        };
        let children = core::mem::take(&mut node.children);
        let parent_of = |it: &Process| self.get(it.parent.get());
        let mut ancestors = core::iter::successors(parent_of(process), |it| parent_of(it));
        let adopter = ancestors.find(|it| it.is_subreaper.load()).map_or(Pid::INIT, |it| it.pid);
        for child in children {
            let (orphan, status) = (child.process.clone(), child.wait_status);
            let child = Child { exit_signal: SIGCHLD, ..child };
            let parent = self.nodes.get_mut(&adopter);
            let is_adopted =
                parent.is_some_and(|it| it.children.try_reserve(1).map(|()| it.adopt(child)).is_ok());
            orphan.parent.set(if is_adopted { adopter } else { Pid::INIT });
            match (status.filter(|status| status.is_final()), orphan.parent_death_signal.load()) {
                (Some(status), _) => self.tell_parent(&orphan, status),
                (None, 0) => {}
                (None, signal) => orphan.signal(Info::new(signal, SI_USER as i32, [0; 2])),
            }
        }
    }
}
