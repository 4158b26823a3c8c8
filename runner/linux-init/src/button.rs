//! The power button, which ACPI's driver shows as a key of an input device.

use std::{
    fs::{self, File},
    io::Read,
    thread,
};

use rustix::process::{Pid, Signal, kill_process};

/// A `struct input_event` is a time, then these bytes for a press: `EV_KEY`, `KEY_POWER` and the value 1.
const PRESS: [u8; 8] = [1, 0, 116, 0, 1, 0, 0, 0];
const EVENT_BYTES: usize = 24;

/// Presses are kept from when this is opened, so open it before the program starts.
pub struct Button(Vec<File>);

impl Button {
    /// It has no devices unless the runner has had their drivers loaded.
    pub fn open() -> Self {
        let devices = fs::read_dir("/dev/input").into_iter().flatten().flatten();
        Self(devices.filter_map(|device| File::open(device.path()).ok()).collect())
    }

    /// From now on, each press sends that signal.
    #[expect(unsafe_code)]
    pub fn connect(self, program: Pid, signal_number: u32) {
        // SAFETY: the manifest gives a number from 1 to 64. It goes to another process, so it does not matter
        // whether this one's C library reserves it.
        let signal = unsafe { Signal::from_raw_unchecked(signal_number as i32) };
        for mut device in self.0 {
            thread::spawn(move || {
                let mut event = [0; EVENT_BYTES];
                while device.read_exact(&mut event).is_ok() {
                    if event.ends_with(&PRESS) {
                        // This fails only if the program has just ended.
                        let _ = kill_process(program, signal);
                    }
                }
            });
        }
    }
}
