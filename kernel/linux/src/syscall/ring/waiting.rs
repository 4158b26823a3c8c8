//! The requests of a ring that have not ended, and what wakes each.

use super::index::Index;
use super::operations::timeout;
use super::request::{Chain, Ending};
use super::{Ring, engine};
use crate::file::OpenFile;
use crate::sched::alarms::{self, Alarm};
use crate::sched::{ALWAYS, Events, NEVER, Observer, Slot};
use crate::task::Task;
use crate::task::work::{Place, Work};
use crate::{Errno, Result, budget, errno::ensure};
use alloc::{boxed::Box, collections::VecDeque, vec::Vec};
use unikiln_hal::sync::{AtomicBool, Shared};

/// Stands for a waiting request in a wait queue, among the alarms and in its thread's work. It may outlive the request.
pub struct Trigger {
    pub ring: Shared<Ring>,
    index: usize,
    place: Place,
    is_pulled: AtomicBool,
}

impl Trigger {
    /// Has the request's thread look at it again.
    #[inline]
    pub fn pull(self: &Shared<Self>) {
        if !self.is_pulled.swap(true) {
            self.place.add(self.clone());
        }
    }
}

impl Observer for Trigger {
    fn notify(self: Shared<Self>, _: Events) {
        self.pull();
    }
}

impl alarms::Ring for Trigger {
    fn ring(self: Shared<Self>) {
        self.pull();
    }
}

impl Work for Trigger {
    fn run(self: Shared<Self>, task: Option<&mut Task>) {
        self.is_pulled.swap(false);
        engine::resume(&self, &mut self.ring.state.lock(), task);
    }
}

#[derive(Clone, Copy)]
pub enum Stage {
    /// It waits for a file or a time.
    Armed,
    /// It has not begun, because of `IOSQE_IO_DRAIN`.
    Held,
    /// A job has it, and nothing can stop that.
    OnDisk,
    /// It was cancelled, or its job has ended. Its thread has yet to go on with the chain.
    Ended(Ending),
}

pub struct Waiting {
    pub chain: Chain,
    pub stage: Stage,
    pub trigger: Shared<Trigger>,
    watched: Option<(Shared<OpenFile>, Events)>,
    alarm: Option<Alarm>,
    alarm_slot: Option<Slot>,
}

impl Waiting {
    pub fn new(chain: Chain, trigger: Shared<Trigger>, stage: Stage) -> Box<Self> {
        Box::new(Self { chain, stage, trigger, watched: None, alarm: None, alarm_slot: None })
    }

    /// Has the trigger pulled by `events`, or at `until`. Gives `ECANCELED` if a linked timeout has ended.
    #[inline]
    pub fn arm(&mut self, events: Events, mut until: u64) -> Result<()> {
        if !self.chain.rest.is_empty() {
            until = until.min(timeout::limit_of(&mut self.chain)?);
        }
        let file = self.chain.head.awaited().filter(|_| events != 0);
        let is_same =
            |(old, wanted): &(_, Events)| *wanted == events && file.is_some_and(|it| Shared::ptr_eq(it, old));
        if !self.watched.as_ref().is_some_and(is_same) {
            self.watch(file.cloned(), events)?;
        }
        if until != NEVER || self.alarm.is_some() {
            self.set_alarm(until)?;
        }
        Ok(())
    }

    fn watch(&mut self, file: Option<Shared<OpenFile>>, events: Events) -> Result<()> {
        self.stop_watching();
        let Some(file) = file else { return Ok(()) };
        let queue = file.object().wait_queue().ok_or(Errno::EAGAIN)?;
        ensure(queue.add(self.trigger.clone(), events), Errno::ENOMEM)?;
        // It may have become ready since the attempt.
        if file.object().readiness() & (events | ALWAYS) != 0 {
            self.trigger.pull();
        }
        self.watched = Some((file, events));
        Ok(())
    }

    fn set_alarm(&mut self, at: u64) -> Result<()> {
        self.cancel_alarm();
        if at == 0 {
            self.trigger.pull();
        } else if at != NEVER {
            self.alarm_slot = Some(self.alarm_slot.take().map_or_else(Slot::take, Ok)?);
            self.alarm = Some(Alarm::set(at, self.trigger.clone()));
        }
        Ok(())
    }

    fn stop_watching(&mut self) {
        if let Some((file, _)) = self.watched.take() {
            file.object().wait_queue().inspect(|queue| queue.remove(&*self.trigger));
        }
    }

    fn cancel_alarm(&mut self) {
        if let Some(alarm) = self.alarm.take() {
            alarm.cancel(&*self.trigger);
        }
    }

    pub fn is_armed(&self) -> bool {
        matches!(self.stage, Stage::Armed)
    }

    pub fn disarm(&mut self) {
        self.stop_watching();
        self.cancel_alarm();
    }

    /// The request ends with `ending`, unless a job has it or it has ended already.
    pub fn cancel(&mut self, ending: Ending) -> Result<()> {
        match self.stage {
            Stage::Armed => self.stage = Stage::Ended(ending),
            Stage::OnDisk => return Err(Errno::EALREADY),
            Stage::Held | Stage::Ended(_) => return Err(Errno::ENOENT),
        }
        self.trigger.pull();
        Ok(())
    }
}

#[derive(Default)]
pub struct List {
    /// A place is also empty while its request is being attempted.
    places: Vec<Option<Box<Waiting>>>,
    /// Has room for all places.
    free: Vec<usize>,
    by_data: Index,
    /// The places of the held requests, oldest first.
    held: VecDeque<usize>,
    /// Whether the request that is under way must end before any other begins.
    is_barred: bool,
}

impl List {
    pub fn len(&self) -> usize {
        self.places.len() - self.free.len()
    }

    /// Sets a place aside, for [`Self::put`] or [`Self::free`].
    pub fn reserve(
        &mut self,
        task: &mut Task,
        ring: &Shared<Ring>,
        user_data: u64,
    ) -> Result<Shared<Trigger>> {
        budget::ensure_room()?;
        let place = task.reserve_work()?;
        if self.free.is_empty() {
            self.free.try_reserve(self.places.len() + 1)?;
            self.by_data.reserve(self.places.len() + 1)?;
            budget::push(&mut self.places, None)?;
        }
        let index = self.free.pop().unwrap_or(self.places.len() - 1);
        self.by_data.insert(index, user_data);
        Ok(Shared::new(Trigger { ring: ring.clone(), index, place, is_pulled: AtomicBool::new(false) }))
    }

    #[inline]
    pub fn put(&mut self, waiting: Box<Waiting>) {
        let index = waiting.trigger.index;
        self.places[index] = Some(waiting);
    }

    /// `None` if the trigger's request has ended.
    #[inline]
    pub fn take(&mut self, trigger: &Trigger) -> Option<Box<Waiting>> {
        self.places.get_mut(trigger.index)?.take_if(|it| core::ptr::eq(&*it.trigger, trigger))
    }

    pub fn free(&mut self, mut waiting: Waiting) -> Chain {
        waiting.disarm();
        self.by_data.remove(waiting.trigger.index);
        self.free.push(waiting.trigger.index);
        waiting.chain
    }

    /// The oldest request with this user data that is `wanted`.
    pub fn find(&mut self, user_data: u64, wanted: &dyn Fn(&Waiting) -> bool) -> Option<&mut Waiting> {
        let is_it = |it: &Waiting| it.chain.head.sqe.user_data == user_data && wanted(it);
        let index = self
            .by_data
            .candidates(user_data)
            .find(|&index| self.places[index].as_deref().is_some_and(is_it))?;
        self.places[index].as_deref_mut()
    }

    /// For a request whose user data has changed.
    pub fn refile(&mut self, trigger: &Trigger, user_data: u64) {
        self.by_data.remove(trigger.index);
        self.by_data.insert(trigger.index, user_data);
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Waiting> {
        self.places.iter_mut().flatten().map(|waiting| &mut **waiting)
    }

    /// Forgets every request but those that a job has, which lose what is linked to them.
    pub fn discard(&mut self) {
        self.held.clear();
        for index in 0..self.places.len() {
            self.places[index].iter_mut().for_each(|waiting| waiting.chain.rest.clear());
            if let Some(waiting) = self.places[index].take_if(|it| !matches!(it.stage, Stage::OnDisk)) {
                self.free(*waiting);
            }
        }
    }

    /// Whether a new request must wait its turn.
    #[inline(always)]
    pub fn is_draining(&self) -> bool {
        self.is_barred || !self.held.is_empty()
    }

    /// Makes room for the next [`Self::hold`].
    pub fn reserve_turn(&mut self) -> Result<()> {
        Ok(self.held.try_reserve(1)?)
    }

    pub fn hold(&mut self, chain: Chain, trigger: Shared<Trigger>) {
        self.held.push_back(trigger.index);
        self.put(Waiting::new(chain, trigger, Stage::Held));
        self.release();
    }

    /// Starts the held requests whose turn has come.
    pub fn release(&mut self) {
        loop {
            let is_idle = self.len() == self.held.len();
            self.is_barred &= !is_idle;
            let Some(next) = self.held.front().and_then(|&index| self.places[index].as_mut()) else { return };
            let drains = next.chain.drains();
            if self.is_barred || drains && !is_idle {
                return;
            }
            (self.is_barred, next.stage) = (drains, Stage::Armed);
            next.trigger.pull();
            self.held.pop_front();
        }
    }
}
