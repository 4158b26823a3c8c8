//! Keeps `/etc/hosts` and `/etc/resolv.conf` in step with the guest's address and name servers.

use super::NETWORK;
use crate::{Result, budget};
use alloc::string::String;
use linux_raw_sys::general::{IN_CLOSE_WRITE, IN_MODIFY, O_CREAT, O_EXCL, O_WRONLY};
use unikiln_abi::name_service::{PATHS, PLACEHOLDERS, find_lines, lines};
use unikiln_fs::{At, Follow, Location};
use unikiln_hal::sync::{Rank, SpinLock};
use unikiln_net::Ipv4Config;

struct Files {
    root: Location,
    /// What they were last written for.
    described: Option<Ipv4Config>,
}

static FILES: SpinLock<Option<Files>> = SpinLock::new(Rank::Leaf, None);

/// A root filesystem that came as a boot module may have no `/etc/resolv.conf`.
pub fn start(root: &Location) {
    let ([_, path], [_, placeholder]) = (PATHS, PLACEHOLDERS);
    if let Ok(file) = At::as_kernel(root, path.as_bytes()).open(O_CREAT | O_EXCL | O_WRONLY, 0o644) {
        _ = file.write(0, placeholder.as_bytes());
    }
    *FILES.lock() = Some(Files { root: root.clone(), described: None });
}

/// While a lease has lapsed, the files go on describing the last one.
#[cold]
pub fn update() {
    let Some(config) = NETWORK.with_interface(|stack| stack.ipv4()) else { return };
    let change = FILES.lock().as_mut().map(|files| (files.root.clone(), files.described.replace(config)));
    let Some((root, described)) = change else { return };
    let lines_of = |config: Ipv4Config| lines(config.address, &config.dns_servers);
    let old = described.map_or_else(|| PLACEHOLDERS.map(String::from), lines_of);
    for ((path, old), new) in PATHS.iter().zip(&old).zip(&lines_of(config)) {
        if old != new {
            // A program may have put anything at the path, or filled the memory. It then keeps what it has.
            _ = replace_lines(At::as_kernel(&root, path.as_bytes()), old, new);
        }
    }
}

fn replace_lines(at: At, old: &str, new: &str) -> Result<()> {
    let file = at.lookup(Follow::Yes)?;
    let mut text = budget::zeroed(file.size() as usize)?;
    file.read(0, &mut text)?;
    let Some(start) = find_lines(&text, old) else { return Ok(()) };
    let (rest, rest_at) = (&text[start + old.len()..], start + new.len());
    // With its pages taken first, the file cannot be left half written.
    file.fallocate(0, start as u64, (new.len() + rest.len()) as u64)?;
    file.write(start as u64, new.as_bytes())?;
    file.write(rest_at as u64, rest)?;
    file.truncate((rest_at + rest.len()) as u64)?;
    [IN_MODIFY, IN_CLOSE_WRITE].into_iter().for_each(|event| file.announce(event));
    Ok(())
}
