//! The end of a thread, and of the program.

use super::{State, futex::Scope};
use crate::{Kernel, Result};
use linux_raw_sys::general::{FUTEX_OWNER_DIED, FUTEX_TID_MASK, FUTEX_WAITERS, ROBUST_LIST_LIMIT};

impl Kernel {
    pub fn exit_thread(&mut self, code: u8) {
        if self.process().live_threads == 1 {
            self.exit_program(code, 0);
        }
        // A thread that leaves bad pointers behind only loses the wake-ups.
        let _ = self.release_robust_futexes();
        let address = self.thread().clear_tid_at;
        if address != 0 && self.write(address, 0_u32).is_ok() {
            let _ = self.wake_one(address);
        }
        self.process().live_threads -= 1;
        self.thread().state = State::Exited;
        self.needs_attention = true;
        self.hand_over_signals();
    }

    pub fn exit_program(&mut self, code: u8, signal: u8) -> ! {
        self.close_network();
        unikiln_hal::exit(code, signal)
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
            self.release_robust_futex((entry & !1).wrapping_add(offset))?;
            entry = next;
        }
        if pending == 0 { Ok(()) } else { self.release_robust_futex((pending & !1).wrapping_add(offset)) }
    }

    fn release_robust_futex(&mut self, address: usize) -> Result<()> {
        let word: u32 = self.read(address)?;
        if word & FUTEX_TID_MASK == self.thread().tid {
            self.write(address, word & FUTEX_WAITERS | FUTEX_OWNER_DIED)?;
            self.wake_one(address)?;
        }
        Ok(())
    }
}
