//! What the kernel tells the host about how the program is getting on. Each thing is said once.

use crate::file::path::{Name, Path};
use crate::{EXTENDED, Errno, Kernel, Result};
use alloc::{collections::VecDeque, format, string::String, vec::Vec};
use core::fmt::Write;
use unikiln_abi::{command_line::CommandLine, manifest::Manifest, record::Kind};
use unikiln_hal::console;

const MAX_MISSING_PATHS: usize = 256;
const MAX_LATE_PATHS: usize = 8;
/// A report must fit in one record.
const MAX_PATH_BYTES: usize = 640;

#[derive(Default)]
pub struct Reports {
    pub traces_calls: bool,
    traces_paths: bool,
    pub profile: crate::profile::Profile,
    unimplemented: Vec<&'static str>,
    /// The hashes of the paths that were not found, and of those that were. Both are sorted.
    paths: [Vec<u64>; 2],
    /// The latest that were not found, once too many have been reported.
    late_paths: VecDeque<Name>,
}

impl Reports {
    pub fn new(manifest: Manifest, command_line: CommandLine) -> Self {
        Self {
            traces_calls: manifest.traces(b"calls"),
            traces_paths: manifest.traces(b"paths"),
            profile: crate::profile::Profile::new(manifest, command_line),
            ..Self::default()
        }
    }
}

impl Kernel {
    /// Reports a call, or a use of one, that the kernel lacks.
    #[cold]
    pub fn not_implemented(&mut self, name: &'static str) -> Result {
        if !self.reports.unimplemented.contains(&name) {
            self.reports.unimplemented.push(name);
            console::report(format_args!(r#"{{"event":"unimplemented","call":"{name}"}}"#));
            console::log(format_args!("The program called {name}, which is not implemented."));
        }
        Err(Errno::ENOSYS)
    }

    /// Notes how looking a path up went.
    #[inline]
    pub fn note_path<T>(&mut self, path: &Path, result: &Result<T>) {
        match result {
            Ok(_) if EXTENDED && self.reports.traces_paths => self.report_path(&path.name(), "path", 1),
            Err(Errno::ENOENT) if EXTENDED && self.reports.paths[0].len() < MAX_MISSING_PATHS => {
                self.report_path(&path.name(), "missing", 0)
            }
            Err(Errno::ENOENT) if EXTENDED => {
                if self.reports.late_paths.len() == MAX_LATE_PATHS {
                    self.reports.late_paths.pop_front();
                }
                self.reports.late_paths.push_back(path.name());
            }
            _ => {}
        }
    }

    /// A program that fails for want of a file has most often just looked for it.
    pub fn report_late_paths(&mut self) {
        while let Some(path) = self.reports.late_paths.pop_front() {
            self.report_path(&path, "missing", 0);
        }
    }

    /// Tells whether the first process, as it ends, leaves others that would have gone on.
    pub fn report_survivors(&self) {
        let mut others = self.processes.iter().filter(|&(id, _)| id != crate::task::FIRST_PROCESS);
        if others.any(|(_, process)| process.ending.is_none() && !process.threads.is_empty()) {
            console::report(format_args!(r#"{{"event":"left_running"}}"#));
        }
    }

    #[cold]
    fn report_path(&mut self, path: &Name, event: &str, list: usize) {
        let at = path.at();
        let start = if at.path.starts_with(b"/") { 0 } else { at.folder.0 };
        let hash = at.path.iter().fold(start ^ 0xcbf2_9ce4_8422_2325, |hash, &byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        if let Err(index) = self.reports.paths[list].binary_search(&hash)
            && !at.path.is_empty()
        {
            self.reports.paths[list].insert(index, hash);
            let text = self.absolute_path(path);
            let report = format!(
                r#"{{"event":"{event}","path":{}}}"#,
                quoted(&text[..text.len().min(MAX_PATH_BYTES)])
            );
            console::send(Kind::Report, report.as_bytes());
        }
    }
}

/// A JSON string. Bytes that are not UTF-8 become U+FFFD.
pub fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for character in String::from_utf8_lossy(bytes).chars() {
        match character {
            '"' | '\\' | ..' ' => _ = write!(text, "\\u{:04x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    text + "\""
}
