//! The end of a thread, of a process, and of the machine, which goes with the first process.

use super::{FIRST_PROCESS, ProcessId, State, ThreadId, family::Status, futex::Scope};
use crate::signal::{Info, Target};
use crate::{EXTENDED, Kernel, Result, ipc};
use linux_raw_sys::general::{FUTEX_OWNER_DIED, FUTEX_TID_MASK, FUTEX_WAITERS, ROBUST_LIST_LIMIT, SI_KERNEL};

impl Kernel {
    pub fn exit_thread(&mut self) {
        if self.thread().call.is_waiting {
            self.end_wait();
        }
        // A thread that leaves bad pointers behind only loses the wake-ups.
        let _ = self.release_robust_futexes();
        let address = self.thread().clear_tid_at;
        if address != 0 && self.memory().users > 1 && self.write(address, 0_u32).is_ok() {
            let _ = self.wake_one(address);
        }
        self.thread().state = State::Exited;
        self.needs_attention = true;
        self.hand_over_signals();
    }

    /// Asks the program to end, as `docker stop` would.
    #[cold]
    pub fn press_power_button(&mut self) {
        // Only a real-time signal can be refused.
        let _ = self.send_signal(
            Target::Process(FIRST_PROCESS),
            Info::new(self.stop_signal, SI_KERNEL as i32, [0; 2]),
        );
    }

    /// The first ending that a process is given is the one that counts.
    pub fn end_process(&mut self, id: ProcessId, status: Status) {
        if id == FIRST_PROCESS || !EXTENDED {
            if EXTENDED {
                self.report_late_paths();
                self.report_survivors();
            }
            self.close_network();
            let [signal, code, ..] = status.encode().to_le_bytes();
            unikiln_hal::exit(code, signal)
        }
        let process = &mut self.processes[id];
        process.ending.get_or_insert(status);
        process.is_stopped = false;
        process.threads.clone().into_iter().for_each(|thread| self.doom(thread));
    }

    pub(super) fn doom(&mut self, id: ThreadId) {
        self.threads[id].is_doomed = true;
        self.wake(id);
    }

    /// For a thread that has exited and given up its processor.
    #[inline(never)]
    pub(super) fn remove_thread(&mut self, id: ThreadId) {
        let thread = self.threads.remove(id);
        self.release_space(thread.space);
        let threads = &mut self.processes[thread.process].threads;
        threads.iter().rposition(|&other| other == id).map(|at| threads.remove(at));
        if EXTENDED && threads.is_empty() {
            self.dismantle(thread.process);
        }
    }

    fn dismantle(&mut self, id: ProcessId) {
        let process = &mut self.processes[id];
        let (pid, status, descriptors) = (
            process.pid,
            process.ending.unwrap_or(Status::Exited(0)),
            core::mem::take(&mut process.descriptors),
        );
        let timers = core::mem::take(&mut process.interval_timers)
            .into_iter()
            .flatten()
            .chain(core::mem::take(&mut process.posix_timers));
        self.fs.release(process.workdir);
        timers.for_each(|timer| self.delete_timer(timer));
        self.release_record_locks(crate::file::lock::Owner::Process(id), None);
        descriptors.iter().for_each(|(_, entry)| self.release_file(entry.file()));
        ipc::semaphore::undo(self, pid);
        ipc::memory::remove_unused_segments(self);
        self.give_up_terminal(pid);
        self.release_lender(id);
        self.orphan_children(id);
        self.notify_process_files(pid);
        self.tell_parent(id, status);
    }

    fn wake_one(&mut self, address: usize) -> Result {
        let key = self.futex_key(address, Scope::Shared)?;
        Ok(self.wake_futex(key, 1, u32::MAX))
    }

    /// Marks the locks that the thread still holds, so that their next owners learn of its death.
    fn release_robust_futexes(&mut self) -> Result<()> {
        let head = self.thread().robust_list;
        let Some([mut entry, offset, pending]) = self.read_optional::<[usize; 3]>(head)? else {
            return Ok(());
        };
        for _ in 0..ROBUST_LIST_LIMIT {
            if entry & !1 == head {
                break;
            }
            let next = self.read(entry & !1)?;
            self.release_robust_futex(entry, offset)?;
            entry = next;
        }
        if pending == 0 { Ok(()) } else { self.release_robust_futex(pending, offset) }
    }

    /// An entry's lowest bit marks a lock that the kernel hands over.
    fn release_robust_futex(&mut self, entry: usize, offset: usize) -> Result<()> {
        self.memory().stop_users();
        let address = (entry & !1).wrapping_add(offset);
        let word: u32 = self.read(address)?;
        if word & FUTEX_TID_MASK != self.thread().tid {
            return Ok(());
        }
        if entry & 1 != 0 {
            return self
                .futex_key(address, Scope::Shared)
                .and_then(|key| self.hand_over_futex(key, address, FUTEX_OWNER_DIED));
        }
        self.write(address, word & FUTEX_WAITERS | FUTEX_OWNER_DIED)?;
        self.wake_one(address).map(drop)
    }
}
