//! The date from the CMOS clock, which counts whole seconds of UTC in BCD. QEMU's keeps going while the guest is paused.

use crate::metal::cpu::instructions::IoPort;

// SAFETY: the clock cannot reach memory.
const INDEX: IoPort = unsafe { IoPort::new(0x70) };
// SAFETY: as above.
const DATA: IoPort = unsafe { IoPort::new(0x71) };

const SECOND: i64 = 1_000_000_000;

/// The start of the current second, and a second's length, in nanoseconds. One CPU at a time may call this.
pub fn read() -> Option<(i64, i64)> {
    let mut fields = read_fields();
    // A second may end between two registers.
    while core::mem::replace(&mut fields, read_fields()) != fields {}
    let [second, minute, hour, day, month, year] = fields.map(|bcd| i64::from(bcd / 16 * 10 + bcd % 16));
    if !(1..=12).contains(&month) {
        return None;
    }
    // Years start in March here, so that a leap day comes last. 2100 is beyond the clock's two digits.
    let (year, month) = if month < 3 { (year + 1999, month + 9) } else { (year + 2000, month - 3) };
    let days = year * 1461 / 4 + (month * 153 + 2) / 5 + day - 719_484;
    Some(((((days * 24 + hour) * 60 + minute) * 60 + second) * SECOND, SECOND))
}

fn read_fields() -> [u8; 6] {
    [0, 2, 4, 7, 8, 9].map(|register| {
        INDEX.write_u8(register);
        DATA.read_u8()
    })
}
