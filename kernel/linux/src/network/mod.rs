//! When the network stack runs.
//!
//! Telling the device about frames costs as much as handling many, so both directions are batched. While frames
//! come and go the kernel polls: whenever a program asks for events, before it idles, and at the latest after
//! a short delay. Once a poll finds nothing, it asks for an interrupt and stops the timer.

mod device;
mod name_service;
mod setup;
mod socket;

use crate::Kernel;
use crate::file::FileId;
use crate::task::scheduler::NEVER;
use alloc::{boxed::Box, vec::Vec};
use unikiln_hal::time;
use unikiln_net::{FlushNeed, Ipv4Config};

pub type Stack = unikiln_net::Stack<device::Device>;

/// The longest that a frame waits, in either direction, for a program that neither waits nor asks for events.
const BATCH_NANOSECONDS: u64 = 1_000_000;

pub struct Network {
    /// `None` only until `start_network`.
    stack: Option<Box<Stack>>,
    /// The file of each open socket, by the socket's index.
    files: Vec<FileId>,
    /// When to poll next, or `NEVER` while an interrupt is asked for.
    poll_at: u64,
    /// What `/etc/hosts` and `/etc/resolv.conf` were last written for.
    described: Option<Ipv4Config>,
}

impl Default for Network {
    fn default() -> Self {
        Self { stack: None, files: Vec::new(), poll_at: NEVER, described: None }
    }
}

impl Network {
    #[inline(always)]
    pub fn stack(&mut self) -> &mut Stack {
        self.stack.as_mut().expect("the network has not been started")
    }

    #[inline]
    pub fn deadline(&self) -> u64 {
        self.stack
            .as_ref()
            .and_then(|stack| stack.next_deadline())
            .map_or(self.poll_at, |at| at.min(self.poll_at))
    }

    #[inline]
    fn has_frames(&mut self) -> bool {
        self.stack().device_mut().is_some_and(|nic| nic.has_frames())
    }

    /// Returns false if frames came before the request, and so will raise no interrupt.
    fn stop_polling(&mut self) -> bool {
        self.stack().device_mut().into_iter().for_each(|nic| nic.request_interrupt());
        let is_quiet = !self.has_frames() && self.stack().flush_need() == FlushNeed::None;
        self.poll_at = if is_quiet { NEVER } else { 0 };
        is_quiet
    }
}

impl Kernel {
    pub fn network_interrupt(&mut self, fired: bool, now: u64) {
        if fired {
            self.network.stack().device_mut().into_iter().for_each(|nic| nic.acknowledge_interrupt());
        }
        if fired || self.network.deadline() <= now {
            let is_busy = self.network.has_frames() || self.network.stack().flush_need() != FlushNeed::None;
            self.run_stack(now);
            if is_busy || !self.network.stop_polling() {
                self.network.poll_at = now + BATCH_NANOSECONDS;
            }
        }
    }

    /// Takes in the frames that have arrived, if any.
    #[inline]
    pub fn poll_network(&mut self) {
        if self.network.has_frames() {
            self.run_stack(time::now());
        }
    }

    /// For a program that has run out of work: sends what it has written, too.
    #[inline]
    pub fn flush_network(&mut self) {
        if self.network.has_frames() || self.network.stack().flush_need() != FlushNeed::None {
            self.run_stack(time::now());
        }
    }

    /// Returns whether the processor may sleep, once the network has been flushed.
    pub fn quiet_network(&mut self) -> bool {
        self.network.stop_polling()
    }

    /// Call this after any socket call that may have queued something to send.
    #[inline]
    pub fn note_socket_activity(&mut self) {
        match self.network.stack().flush_need() {
            FlushNeed::None => {}
            FlushNeed::Soon if self.network.poll_at != NEVER => {}
            FlushNeed::Soon => {
                self.network.poll_at = time::now() + BATCH_NANOSECONDS;
                self.needs_attention = true;
            }
            FlushNeed::Now => self.run_stack(time::now()),
        }
    }

    #[inline]
    pub fn pass_on_network_events(&mut self) {
        while let Some(event) = self.network.stack().next_event() {
            self.notify(self.network.files[event.socket.index()], socket::events(event.ready));
        }
    }

    #[inline(never)]
    fn run_stack(&mut self, now: u64) {
        let stack = self.network.stack();
        let has_more = stack.poll(now);
        stack.device_mut().into_iter().for_each(|nic| nic.kick());
        if has_more {
            self.network.poll_at = now;
        }
        self.update_name_service();
        self.pass_on_network_events();
        // The stack's own deadline may have moved.
        self.needs_attention = true;
    }
}
