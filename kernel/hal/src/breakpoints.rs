//! The values of the debug registers, by which a debugger watches up to four addresses of a program.

use crate::USER_END;

const SLOTS: usize = 4;
/// The two bits of DR7 that say which accesses a slot watches.
const EXECUTION: usize = 0;
const PORT_ACCESS: usize = 2;

#[derive(Clone, Copy, Default)]
pub struct Breakpoints {
    /// DR0 to DR3.
    pub addresses: [usize; SLOTS],
    /// DR6, whose low bits say which slots were hit.
    pub status: usize,
    /// DR7.
    pub control: usize,
}

impl Breakpoints {
    /// DR0 to DR7.
    pub fn register(&self, number: usize) -> usize {
        match number {
            6 => self.status,
            7 => self.control,
            _ => self.addresses.get(number).copied().unwrap_or(0),
        }
    }

    pub fn is_any_enabled(&self) -> bool {
        self.control & 0xff != 0
    }

    fn enabled(&self) -> impl Iterator<Item = usize> {
        (0..SLOTS).filter(|slot| self.control >> (2 * slot) & 3 != 0)
    }

    fn access(&self, slot: usize) -> usize {
        self.control >> (16 + 4 * slot) & 3
    }

    /// Whether each watches an aligned piece of a program's memory.
    pub fn is_valid(&self) -> bool {
        self.addresses.iter().all(|&address| address < USER_END)
            && self.enabled().all(|slot| {
                let bytes = [1, 2, 8, 4][self.control >> (18 + 4 * slot) & 3];
                self.access(slot) != PORT_ACCESS
                    && (self.access(slot) != EXECUTION || bytes == 1)
                    && self.addresses[slot].is_multiple_of(bytes)
            })
    }

    pub fn has_hit(&self) -> bool {
        self.enabled().any(|slot| self.status >> slot & 1 != 0)
    }

    pub fn has_hit_instruction(&self) -> bool {
        self.enabled().any(|slot| self.status >> slot & 1 != 0 && self.access(slot) == EXECUTION)
    }
}
