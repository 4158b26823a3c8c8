//! Keeps `/etc/hosts` and `/etc/resolv.conf` in step with the guest's address and name servers.

use crate::{Errno, Kernel, Result};
use alloc::{string::String, vec::Vec};
use linux_raw_sys::general::{IN_CLOSE_WRITE, IN_MODIFY, O_CREAT, O_EXCL, O_WRONLY};
use unikiln_abi::name_service::{PATHS, PLACEHOLDERS, find_lines, lines};
use unikiln_fs::Follow;
use unikiln_net::Ipv4Config;

impl Kernel {
    /// While a lease has lapsed, the files go on describing the last one.
    #[inline]
    pub(super) fn update_name_service(&mut self) {
        if let Some(config) = self.network.stack().ipv4()
            && self.network.described != Some(config)
        {
            self.describe_network(config);
        }
    }

    #[cold]
    fn describe_network(&mut self, config: Ipv4Config) {
        let lines_of = |config: Ipv4Config| lines(config.address, &config.dns_servers);
        let old =
            self.network.described.replace(config).map_or_else(|| PLACEHOLDERS.map(String::from), lines_of);
        for ((path, old), new) in PATHS.iter().zip(&old).zip(&lines_of(config)) {
            if old != new {
                // A program may have put anything at the path, or filled the memory. It then keeps what it has.
                let _ = self.replace_lines(path.as_bytes(), old, new);
            }
        }
    }

    /// A root filesystem that came as a boot module may have no `/etc/resolv.conf`.
    pub(super) fn create_resolver_file(&mut self) {
        let ([_, path], [_, placeholder]) = (PATHS, PLACEHOLDERS);
        if let Ok(inode) = self.fs.open(self.as_kernel(path.as_bytes()), O_CREAT | O_EXCL | O_WRONLY, 0o644) {
            let _ = self.fs.write(inode, 0, placeholder.as_bytes());
            self.fs.release(inode);
        }
    }

    fn replace_lines(&mut self, path: &[u8], old: &str, new: &str) -> Result<()> {
        let at = self.as_kernel(path);
        let inode = self.fs.lookup(at, Follow::Yes)?;
        let bytes = self.fs.stat(inode)?.size as usize;
        let mut text = Vec::new();
        text.try_reserve_exact(bytes).map_err(|_| Errno::ENOMEM)?;
        text.resize(bytes, 0);
        self.fs.read(inode, 0, &mut text)?;
        let Some(start) = find_lines(&text, old) else { return Ok(()) };
        let (rest, rest_at) = (&text[start + old.len()..], start + new.len());
        // With its pages taken first, the file cannot be left half written.
        self.fs.fallocate(inode, 0, start as u64, (new.len() + rest.len()) as u64)?;
        self.fs.write(inode, start as u64, new.as_bytes())?;
        self.fs.write(inode, rest_at as u64, rest)?;
        self.fs.truncate(inode, (rest_at + rest.len()) as u64)?;
        for event in [IN_MODIFY, IN_CLOSE_WRITE] {
            self.announce_change(inode, Some(at), event);
        }
        Ok(())
    }
}
