//! Taking a chain of requests from its submission to its last result. The ring's lock is held throughout.

use super::operations::{self, timeout};
use super::request::{Chain, DiskWork, Ending, Request, Step, flag};
use super::waiting::{Stage, Trigger, Waiting};
use super::{Context, Ring, State, Timing};
use crate::sched::{cpu, jobs};
use crate::task::Task;
use crate::{Errno, Result, VOLUMES};
use alloc::boxed::Box;
use unikiln_hal::sync::Shared;

impl Context<'_> {
    /// Attempts the chain's requests, until one has to wait.
    pub fn run(&mut self, mut chain: Chain) {
        loop {
            let ending = match operations::attempt(self, &mut chain.head) {
                Step::Done(ending) => ending,
                step => match self.state.waiting.reserve(self.task, self.ring, chain.head.sqe.user_data) {
                    Ok(trigger) => {
                        let waiting = Waiting::new(chain, trigger, Stage::Armed);
                        let Some(ended) = settle(self.state, Some(self.task), waiting, step) else { return };
                        chain = ended.0;
                        ended.1
                    }
                    Err(error) => Ending::of(Err(error)),
                },
            };
            if !finish(self.ring, &mut chain, ending) {
                return;
            }
        }
    }

    /// For a chain that must wait its turn, because it or an earlier one has `IOSQE_IO_DRAIN`.
    #[cold]
    pub fn hold(&mut self, mut chain: Chain) {
        let waiting = &mut self.state.waiting;
        match waiting
            .reserve_turn()
            .and_then(|()| waiting.reserve(self.task, self.ring, chain.head.sqe.user_data))
        {
            Ok(trigger) => waiting.hold(chain, trigger),
            Err(error) => {
                chain.head.extra().refusal = Some(error);
                refuse(self.ring, &chain);
            }
        }
    }
}

/// Ends a chain with none of it attempted.
#[cold]
pub fn refuse(ring: &Ring, chain: &Chain) {
    for request in chain.iter() {
        let refusal = request.extra.as_ref().and_then(|extra| extra.refusal);
        ring.post(request, Ending::of(Err(refusal.unwrap_or(Errno::ECANCELED))));
    }
}

/// Goes on with a request whose trigger has been pulled. With no task, only a timeout can still succeed.
pub fn resume(trigger: &Trigger, state: &mut State, mut task: Option<&mut Task>) {
    let (ring, Some(mut waiting)) = (&trigger.ring, state.waiting.take(trigger)) else { return };
    let head = &mut waiting.chain.head;
    let step = match (waiting.stage, task.as_deref_mut()) {
        (Stage::Armed, Some(task)) => operations::attempt(&mut Context { task, ring, state }, head),
        (Stage::Armed, None) => timeout::attempt_alone(ring, head),
        (Stage::Ended(ending), _) => Step::Done(ending),
        (Stage::Held | Stage::OnDisk, _) => return state.waiting.put(waiting),
    };
    if let Some((mut chain, ending)) = settle(state, task.as_deref_mut(), waiting, step) {
        match task {
            _ if !finish(ring, &mut chain, ending) => {}
            Some(task) => Context { task, ring, state }.run(chain),
            None => refuse(ring, &chain),
        }
        if state.waiting.is_draining() {
            state.waiting.release();
        }
    }
    ring.announce(Timing::Later);
}

/// Has a request wait as `step` says. Gives its chain back if it has ended instead.
#[inline]
fn settle(
    state: &mut State,
    task: Option<&mut Task>,
    mut waiting: Box<Waiting>,
    step: Step,
) -> Option<(Chain, Ending)> {
    let started = match (step, task) {
        (Step::Done(ending), _) => return Some((state.waiting.free(*waiting), ending)),
        (Step::Wait { events, until }, _) => waiting.arm(events, until),
        (Step::Disk(work), Some(task)) if VOLUMES => start_job(task, &mut waiting, work),
        (Step::Disk(_), _) => Err(Errno::ECANCELED),
    };
    match started {
        Ok(()) => state.waiting.put(waiting),
        Err(error) => {
            // What has been moved must not go unreported.
            let ending = operations::cut_short(&waiting.chain.head, error);
            return Some((state.waiting.free(*waiting), ending));
        }
    }
    None
}

/// The job has a task of its own, which shares the thread's memory but never runs a program.
fn start_job(task: &Task, waiting: &mut Waiting, work: DiskWork) -> Result<()> {
    jobs::reserve()?;
    waiting.disarm();
    waiting.stage = Stage::OnDisk;
    let head = &mut waiting.chain.head;
    // Enough stays behind for a cancellation to find it.
    let mut request = core::mem::replace(head, Request { file: head.file.clone(), ..Request::new(head.sqe) });
    let (trigger, thread, memory) = (waiting.trigger.clone(), task.thread.clone(), task.memory.clone());
    jobs::add(move || {
        cpu::set_current_tid(thread.tid());
        memory.activate();
        let outcome = work(&mut Task::new(thread, memory), &mut request);
        let state = &mut *trigger.ring.state.lock();
        let Some(mut waiting) = state.waiting.take(&trigger) else { return };
        waiting.stage = Stage::Ended(outcome.unwrap_or_else(|error| Ending::of(Err(error))));
        waiting.chain.head = request;
        let needs_thread = !waiting.chain.rest.is_empty();
        state.waiting.put(waiting);
        if needs_thread { trigger.pull() } else { resume(&trigger, state, None) }
    });
    Ok(())
}

/// Posts the result of the chain's head. Returns whether another request has taken its place.
#[inline(always)]
fn finish(ring: &Ring, chain: &mut Chain, ending: Ending) -> bool {
    if ending.is_failure || !chain.head.sqe.has(flag::SKIP_SUCCESS) {
        ring.post(&chain.head, ending);
    }
    !chain.rest.is_empty() && follow_link(ring, chain, ending)
}

fn follow_link(ring: &Ring, Chain { head, rest }: &mut Chain, ending: Ending) -> bool {
    // A request that reports only its failure reports it for the whole chain.
    let is_silent = ending.is_failure && head.sqe.has(flag::SKIP_SUCCESS);
    if let Some(limit) = rest.pop_front_if(|next| timeout::is_linked(next))
        && (!is_silent || timeout::has_fired(&limit))
        && !limit.sqe.has(flag::SKIP_SUCCESS)
    {
        let error = if timeout::has_fired(&limit) { Errno::ETIME } else { Errno::ECANCELED };
        ring.post(&limit, Ending::of(Err(error)));
    }
    if ending.is_failure && !head.sqe.has(flag::HARD_LINK) {
        rest.iter().filter(|_| !is_silent).for_each(|request| ring.post(request, Ending::CANCELLED));
        return false;
    }
    rest.pop_front().map(|next| *head = next).is_some()
}

impl Ring {
    /// Runs `action` under the ring's lock, and then tells of the results that it has posted.
    #[inline(always)]
    pub(super) fn enter<R>(
        self: &Shared<Self>,
        task: &mut Task,
        action: impl FnOnce(&mut Context) -> R,
    ) -> R {
        let result = action(&mut Context { task, ring: self, state: &mut self.state.lock() });
        self.announce(Timing::AtOnce);
        result
    }
}
