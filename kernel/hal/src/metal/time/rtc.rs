//! The date from the CMOS clock, which counts whole seconds of UTC in BCD.

use crate::metal::cpu::instructions::IoPort;

// SAFETY: the clock cannot reach memory.
const INDEX: IoPort = unsafe { IoPort::new(0x70) };
// SAFETY: as above.
const DATA: IoPort = unsafe { IoPort::new(0x71) };

/// The middle of the current second, or zero if there is no clock.
pub fn epoch_nanoseconds() -> i64 {
    let mut fields = read_fields();
    // A second may end between two registers.
    while core::mem::replace(&mut fields, read_fields()) != fields {}
    let [second, minute, hour, day, month, year] = fields.map(|bcd| i64::from(bcd / 16 * 10 + bcd % 16));
    if !(1..=12).contains(&month) {
        return 0;
    }
    // Years start in March here, so that a leap day comes last. 2100 is beyond the clock's two digits.
    let (year, month) = if month < 3 { (year + 1999, month + 9) } else { (year + 2000, month - 3) };
    let days = year * 1461 / 4 + (month * 153 + 2) / 5 + day - 719_484;
    (((days * 24 + hour) * 60 + minute) * 60 + second) * 1_000_000_000 + 500_000_000
}

fn read_fields() -> [u8; 6] {
    [0, 2, 4, 7, 8, 9].map(|register| {
        INDEX.write_u8(register);
        DATA.read_u8()
    })
}
