//! Output. It goes as records over the virtio console where there is one. Otherwise it goes to Xen's console, Solo5's or the
//! first serial port: as plain text, unless the command line asks for records.

use super::lock::Lock;
use super::platform::{pvpanic, serial};
use super::solo5::{self, SOLO5};
use super::{virtio, xen};
use core::fmt::{self, Arguments, Write};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use unikiln_abi::command_line::CommandLine;
use unikiln_abi::record::{self, Kind};

static PORT: Lock<Option<virtio::console::Port>> = Lock::new(None);
static XEN: Lock<Option<xen::console::Console>> = Lock::new(None);
static IS_FRAMED: AtomicBool = AtomicBool::new(false);
/// Whether to pause after the records of the program's start and end, while the host reads its count of instructions.
static HOLDS: AtomicBool = AtomicBool::new(false);

pub(super) fn init(command_line: CommandLine) {
    IS_FRAMED.store(command_line.settings(b"unikiln.records=").next().is_some(), Relaxed);
    if SOLO5 {
        return;
    }
    HOLDS.store(command_line.settings(b"unikiln.hold=").next().is_some(), Relaxed);
    let port = virtio::console::Port::open(
        #[cfg(feature = "channel")]
        super::channel::is_wanted(command_line),
    );
    let xen = xen::console::Console::open();
    PORT.with(|slot| *slot = port);
    XEN.with(|slot| *slot = xen);
}

/// Output longer than a page is split over several records.
pub fn send(kind: Kind, body: &[u8]) {
    if PORT.try_with(|port| port.as_mut().map(|port| port.send(kind, body))).flatten().is_some() {
        if matches!(kind, Kind::Started | Kind::Exit) && HOLDS.load(Relaxed) {
            drain();
            pvpanic::pause();
        }
        return;
    }
    let parts: [&[u8]; 3] = match kind {
        _ if IS_FRAMED.load(Relaxed) => [&record::header(kind, body.len()), body, b""],
        Kind::Stdout | Kind::Stderr => [b"", body, b""],
        Kind::Log | Kind::Trace => [b"unikiln: ", body, b"\n"],
        Kind::Started | Kind::Exit | Kind::Report | Kind::Channel | Kind::Core => return,
    };
    for part in parts {
        if SOLO5 {
            solo5::write(part);
        } else if XEN.try_with(|xen| xen.as_ref().map(|xen| xen.write(part))).flatten().is_none() {
            serial::write(part);
        }
    }
}

/// Whether a host reads records, and so can take more than text.
pub fn has_records() -> bool {
    IS_FRAMED.load(Relaxed) || PORT.try_with(|port| port.is_some()).unwrap_or(false)
}

pub fn log(line: Arguments) {
    send_formatted(Kind::Log, line);
}

pub fn report(json: Arguments) {
    send_formatted(Kind::Report, json);
}

/// Waits until the host has taken everything.
pub(super) fn drain() {
    PORT.try_with(|port| port.as_mut().map(virtio::console::Port::drain));
    XEN.try_with(|xen| xen.as_ref().map(xen::console::Console::drain));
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
