//! The line discipline of `termios(3)`: what a terminal does to the bytes that pass through it.

use alloc::{collections::VecDeque, vec::Vec};
use linux_raw_sys::general::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Of input. A line may always be ended.
const MAX_INPUT_BYTES: usize = 4095;
const MAX_OUTPUT_BYTES: usize = 16 << 10;

/// `struct termios2`, which begins with `struct termios`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Modes {
    pub input: u32,
    pub output: u32,
    pub control: u32,
    pub local: u32,
    pub line: u8,
    pub characters: [u8; 19],
    pub speeds: [u32; 2],
}

impl Default for Modes {
    fn default() -> Self {
        Self {
            input: ICRNL | IXON,
            output: OPOST | ONLCR,
            control: B38400 | CS8 | CREAD,
            local: ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
            line: 0,
            characters: *b"\x03\x1c\x7f\x15\x04\0\x01\0\x11\x13\x1a\0\x12\x0f\x17\x16\0\0\0",
            speeds: [38400; 2],
        }
    }
}

#[derive(Default)]
pub struct Discipline {
    pub modes: Modes,
    /// What the slave can read.
    pub input: VecDeque<u8>,
    /// In canonical mode, the lengths of the lines in `input`. An empty one reads as the end of the file.
    lines: VecDeque<usize>,
    editing: Vec<u8>,
    /// What the master can read.
    pub output: VecDeque<u8>,
}

impl Discipline {
    pub fn is_canonical(&self) -> bool {
        self.modes.local & ICANON != 0
    }

    pub fn set_modes(&mut self, modes: Modes) {
        let was_canonical = self.is_canonical();
        self.modes = modes;
        if was_canonical != self.is_canonical() {
            self.input.extend(self.editing.drain(..));
            self.lines.clear();
            if !was_canonical && !self.input.is_empty() {
                self.lines.push_back(self.input.len());
            }
        }
    }

    /// How many bytes a read of the slave may take, or `None` if it must wait.
    pub fn readable(&self) -> Option<usize> {
        if self.is_canonical() {
            self.lines.front().copied()
        } else {
            Some(self.input.len()).filter(|&bytes| bytes > 0)
        }
    }

    pub fn consume(&mut self, bytes: usize) {
        self.input.drain(..bytes);
        if let Some(left) = self.lines.pop_front().filter(|&line| line > bytes) {
            self.lines.push_front(left - bytes);
        }
    }

    pub fn flush_input(&mut self) {
        self.input.clear();
        self.lines.clear();
        self.editing.clear();
    }

    pub fn takes_input(&self) -> bool {
        self.input.len().max(self.lines.len()) < MAX_INPUT_BYTES
    }

    pub fn takes_output(&self) -> bool {
        self.output.len() < MAX_OUTPUT_BYTES
    }

    pub fn print(&mut self, byte: u8) {
        if byte == b'\n' && self.modes.output & (OPOST | ONLCR) == OPOST | ONLCR {
            self.output.push_back(b'\r');
        }
        self.output.push_back(byte);
    }

    /// Takes a byte as if it were typed, and gives the signal that it stands for.
    pub fn type_in(&mut self, byte: u8) -> Option<u32> {
        let Modes { input, local, characters, .. } = self.modes;
        let byte = match byte {
            b'\r' if input & IGNCR != 0 => return None,
            b'\r' if input & ICRNL != 0 => b'\n',
            b'\n' if input & INLCR != 0 => b'\r',
            other => other,
        };
        let is = |role: u32| byte != 0 && characters[role as usize] == byte;
        let keys = [(VINTR, SIGINT), (VQUIT, SIGQUIT), (VSUSP, SIGTSTP)];
        let signal =
            keys.into_iter().find(|&(role, _)| local & ISIG != 0 && is(role)).map(|(_, signal)| signal);
        if signal.is_some() {
            if local & NOFLSH == 0 {
                self.flush_input();
            }
            self.echo(byte);
        } else if !self.is_canonical() {
            self.input.push_back(byte);
            self.echo(byte);
        } else if is(VERASE) {
            self.erase_to(self.editing.len().saturating_sub(1));
        } else if is(VWERASE) && local & IEXTEN != 0 {
            let word = self.editing.trim_ascii_end();
            self.erase_to(word.iter().rposition(|&byte| byte == b' ').map_or(0, |space| space + 1));
        } else if is(VKILL) {
            self.erase_to(0);
        } else {
            let ends_line = byte == b'\n' || is(VEOL) || is(VEOF);
            if !is(VEOF) && (ends_line || self.editing.len() < MAX_INPUT_BYTES) {
                self.editing.push(byte);
                self.echo(byte);
            }
            if ends_line {
                self.lines.push_back(self.editing.len());
                self.input.extend(self.editing.drain(..));
            }
        }
        signal
    }

    fn erase_to(&mut self, length: usize) {
        for _ in length..self.editing.len() {
            if self.modes.local & (ECHO | ECHOE) == ECHO | ECHOE && self.takes_output() {
                self.output.extend(*b"\x08 \x08");
            }
        }
        self.editing.truncate(length);
    }

    fn echo(&mut self, byte: u8) {
        let local = self.modes.local;
        let is_echoed = local & ECHO != 0 || byte == b'\n' && local & (ECHONL | ICANON) == ECHONL | ICANON;
        if !is_echoed || !self.takes_output() {
            return;
        }
        if local & ECHOCTL != 0 && byte.is_ascii_control() && !matches!(byte, b'\n' | b'\t') {
            self.output.extend([b'^', byte ^ 0x40]);
        } else {
            self.print(byte);
        }
    }
}
