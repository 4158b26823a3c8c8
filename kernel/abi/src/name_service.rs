//! The lines of `/etc/hosts` and `/etc/resolv.conf` that depend on the guest's network.
//!
//! The builder puts a placeholder in each file. A guest replaces the placeholder when it gets an address, and later
//! replaces what it last wrote. It changes nothing else. So a user's own file, which has no placeholder, stays as it
//! is, and so does whatever the program adds to a file or writes in its place.

use alloc::{format, string::String};
use core::net::Ipv4Addr;

pub const HOST_NAME: &str = "unikiln";

pub const PATHS: [&str; 2] = ["/etc/hosts", "/etc/resolv.conf"];

/// For each of [`PATHS`], exactly as `builder/name-service.ts` writes it.
pub const PLACEHOLDERS: [&str; 2] =
    ["127.0.1.1\tunikiln\t# until the guest has an address\n", RESOLVER_HEADING];

const RESOLVER_HEADING: &str = "# The name servers of the guest's network.\n";

/// The lines for each of [`PATHS`].
pub fn lines(address: Ipv4Addr, name_servers: &[Option<Ipv4Addr>]) -> [String; 2] {
    let mut resolver = String::from(RESOLVER_HEADING);
    resolver.extend(name_servers.iter().flatten().map(|server| format!("nameserver {server}\n")));
    [format!("{address}\t{HOST_NAME}\n"), resolver]
}

/// Where `text` holds those whole lines.
pub fn find_lines(text: &[u8], lines: &str) -> Option<usize> {
    (0..text.len()).find(|&at| (at == 0 || text[at - 1] == b'\n') && text[at..].starts_with(lines.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_lines_are_found() {
        let [own, _] = lines(Ipv4Addr::new(10, 0, 0, 1), &[]);
        assert_eq!(find_lines(b"110.0.0.1\tunikiln\n10.0.0.1\tunikiln\n", &own), Some(18));
        assert_eq!(find_lines(b"#10.0.0.1\tunikiln\n10.0.0.1\tunikiln.test\n", &own), None);
    }
}
