//! The guest's host name, and its lines in `/etc/hosts` and `/etc/resolv.conf`.

use std::fs;

use anyhow::{Context, Result};
use rustix::system::sethostname;
use unikiln_abi::name_service::{HOST_NAME, PATHS, PLACEHOLDERS, find_lines, lines};

use crate::command_line::Ip;

/// Call this once the program's root is the root.
pub fn configure(ip: Option<Ip>) -> Result<()> {
    sethostname(HOST_NAME.as_bytes()).context("cannot set the host name")?;
    let Some(Ip { address, name_servers, .. }) = ip else { return Ok(()) };
    for ((path, old), new) in PATHS.iter().zip(PLACEHOLDERS).zip(lines(address, &name_servers)) {
        // What a user has put at the path may be no file at all.
        let Ok(mut text) = fs::read(path) else { continue };
        if let Some(start) = find_lines(&text, old) {
            text.splice(start..start + old.len(), new.bytes());
            fs::write(path, text).with_context(|| format!("cannot write {path}"))?;
        }
    }
    Ok(())
}
