//! The end of a thread, of a process, and of the machine, which goes with the first process.
//!
//! A process lets go of its memory and its files before its parent hears of its end.

use super::Task;
use crate::futex::{ALL_BITS, Futex, Key, Scope, update};
use crate::process::{Process, Thread, WaitStatus, control, processes};
use crate::sched::Slot;
use crate::{PROCESSES, Result, SMP, core_dump, ids::Pid, ipc, locks, network, report, terminal};
use alloc::boxed::Box;
use linux_raw_sys::general::{FUTEX_OWNER_DIED, FUTEX_TID_MASK, FUTEX_WAITERS, ROBUST_LIST_LIMIT, SIGKILL};
use unikiln_hal::Access;
use unikiln_hal::sync::{AtomicBool, Shared};

static IS_MACHINE_ENDING: AtomicBool = AtomicBool::new(false);

impl Task {
    /// For a thread that has been told to exit, and has left its queues.
    #[inline(never)]
    pub fn exit(mut self: Box<Self>) {
        if self.process.pid == Pid::FIRST
            && let Some(status) = self.process.ending()
            && !(PROCESSES && self.process.is_crashing())
            && !IS_MACHINE_ENDING.swap(true)
        {
            end_machine(status);
        }
        if PROCESSES && self.process.is_crashing() {
            self.add_to_dump();
            // A debugger finds the threads of a dump by their ids.
            self.clear_tid_at = 0;
        }
        self.end_wait();
        // A thread that leaves bad pointers behind only loses the wake-ups.
        let _ = self.release_robust_futexes();
        // The task and its process hold the address space. With no other holder, nobody could see the word.
        if self.clear_tid_at != 0 && Shared::strong_count(&self.memory) > 2 {
            let address = self.clear_tid_at;
            let key =
                self.write(address, 0_u32).and_then(|()| Key::new(&self.memory, address, Scope::Shared));
            key.into_iter().for_each(|key| _ = Futex::lock(key).wake(1, ALL_BITS));
        }
        if self.thread.has_tracing() {
            self.report_exit();
        }
        let thread = self.thread.clone();
        drop(self);
        thread.process.hand_over_signals();
        if thread.unregister() && PROCESSES {
            finish_crash(&thread);
            dismantle(&thread.process);
        }
    }

    /// Marks the locks that the thread still holds, so that their next owners learn of its death.
    fn release_robust_futexes(&mut self) -> Result<()> {
        let head = self.thread.robust_list.load();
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

    /// An entry's lowest bit marks a lock that the kernel hands to its next owner.
    fn release_robust_futex(&mut self, entry: usize, offset: usize) -> Result<()> {
        let address = (entry & !1).wrapping_add(offset);
        let key = Key::new(&self.memory, address, Scope::Shared)?;
        self.retry_faults(Access::Write, |task| {
            let mut futex = Futex::lock(key);
            let heir = futex.first_waiter().filter(|_| entry & 1 != 0).map_or(0, |tid| tid.0 | FUTEX_WAITERS);
            let is_own = |word: u32| word & FUTEX_TID_MASK == task.thread.tid().0;
            let orphaned =
                |word: u32| FUTEX_OWNER_DIED | if entry & 1 == 0 { word & FUTEX_WAITERS } else { heir };
            let old = update(address, &|word| if is_own(word) { orphaned(word) } else { word })?;
            futex.wake(is_own(old).into(), ALL_BITS);
            Ok(())
        })
    }
}

/// For a process's last thread. The machine has been waiting for the first process's dump.
fn finish_crash(thread: &Thread) {
    let Some(crash) = thread.process.take_crash() else { return };
    core_dump::write(thread, &crash);
    if thread.process.pid == Pid::FIRST && !IS_MACHINE_ENDING.swap(true) {
        end_machine(WaitStatus::Killed(crash.info.signal as u8));
    }
}

fn dismantle(process: &Process) {
    process.replace_memory(None);
    crate::accounting::note_end(process);
    process.timers.delete_from(0);
    locks::release_for_process(process.pid, None);
    process.descriptors.clear();
    // A process that waits to be reaped must not keep a mount busy.
    let first = Process::first().folders();
    process.change_folders(|own| (own.root, own.workdir) = (first.root.clone(), first.root.clone()));
    ipc::release_for_process(process.pid);
    if process.session.get() == process.pid {
        terminal::end_session(process.pid);
    }
    crate::file::finish_closing();
    Slot::trim();
    process.release_vfork_parent();
    control::lock().end(process);
}

/// The other processes end too, as in a container.
fn end_machine(status: WaitStatus) -> ! {
    if PROCESSES {
        report::late_paths();
        let is_left = |it: &Process| it.ending().is_none() && !it.has_ended() && !it.is_from_agent.load();
        if processes().skip(1).any(|process| is_left(&process)) {
            report::left_running();
        }
    }
    // Other threads run on other CPUs, or while this one waits for a disk.
    if SMP || crate::volumes::is_any_mounted() {
        processes().for_each(|process| process.end(WaitStatus::Killed(SIGKILL as u8)));
    }
    network::shut_down();
    let [signal, code, ..] = status.encode().to_le_bytes();
    // A run that has lost data must not pass for a success.
    unikiln_hal::exit(if crate::volumes::stop() { code } else { code.max(1) }, signal)
}
