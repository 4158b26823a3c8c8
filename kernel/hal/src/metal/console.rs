//! Output: records over the virtio console where there is one, else plain text on the first serial port.

use super::lock::Lock;
use super::platform::serial;
use super::virtio::console::Port;
use core::fmt::{self, Arguments, Write};
use unikiln_abi::record::Kind;

static PORT: Lock<Option<Port>> = Lock::new(None);

pub(super) fn init() {
    let port = Port::open();
    PORT.with(|slot| *slot = port);
}

/// Output longer than a page is split over several records.
pub fn send(kind: Kind, body: &[u8]) {
    if PORT.try_with(|port| port.as_mut().map(|port| port.send(kind, body))).flatten().is_some() {
        return;
    }
    match kind {
        Kind::Stdout | Kind::Stderr => serial::write(body),
        Kind::Log | Kind::Trace => [b"unikiln: ", body, b"\n"].into_iter().for_each(serial::write),
        Kind::Started | Kind::Exit | Kind::Report => {}
    }
}

pub fn log(line: Arguments) {
    send_formatted(Kind::Log, line);
}

pub fn report(json: Arguments) {
    send_formatted(Kind::Report, json);
}

/// Waits until the host has taken everything.
pub(super) fn drain() {
    PORT.try_with(|port| port.as_mut().map(Port::drain));
}

fn send_formatted(kind: Kind, text: Arguments) {
    let mut line = Line { bytes: [0; 512], len: 0 };
    // A line that is too long is sent as far as it fits.
    let _ = line.write_fmt(text);
    send(kind, &line.bytes[..line.len]);
}

struct Line {
    bytes: [u8; 512],
    len: usize,
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.bytes
            .get_mut(self.len..self.len + text.len())
            .ok_or(fmt::Error)?
            .copy_from_slice(text.as_bytes());
        self.len += text.len();
        Ok(())
    }
}
