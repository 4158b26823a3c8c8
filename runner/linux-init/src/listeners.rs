//! Reports the program's listening TCP ports, which Linux shows only in `/proc`.

use std::{
    collections::BTreeSet,
    fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::{Mutex, PoisonError},
    thread,
    time::Duration,
};

use serde_json::json;

use crate::console::Console;

const STATE_LISTEN: &str = "0A";

pub fn watch(console: &Console) {
    loop {
        report_new(console);
        thread::sleep(Duration::from_millis(50));
    }
}

pub fn report_new(console: &Console) {
    static SEEN: Mutex<BTreeSet<(IpAddr, u16)>> = Mutex::new(BTreeSet::new());
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    for table in ["/proc/net/tcp", "/proc/net/tcp6"] {
        for (address, port) in fs::read_to_string(table).unwrap_or_default().lines().filter_map(listener) {
            if seen.insert((address, port)) {
                console.report(&json!({ "event": "listen", "address": address.to_string(), "port": port }));
            }
        }
    }
}

/// An address is printed as 32-bit words, each in the processor's byte order.
fn listener(row: &str) -> Option<(IpAddr, u16)> {
    let [_, local, _, STATE_LISTEN, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let (address, port) = local.split_once(':')?;
    let mut bytes = u128::from_str_radix(address, 16).ok()?.to_be_bytes();
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    let address = match address.len() {
        8 => Ipv4Addr::from(*bytes.last_chunk::<4>()?).into(),
        _ => Ipv6Addr::from(bytes).to_canonical(),
    };
    Some((address, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_listeners_of_both_families_and_nothing_else() {
        let read = |row| listener(row).map(|(address, port)| format!("{address} {port}"));
        assert_eq!(read("  0: 0100007F:1F90 00000000:0000 0A 0").unwrap(), "127.0.0.1 8080");
        assert_eq!(read("  0: 00000000000000000000000001000000:0050 0:0 0A 0").unwrap(), "::1 80");
        assert_eq!(read("  1: 0100007F:1F90 0100007F:9C40 01 0"), None);
        assert_eq!(read("  sl  local_address rem_address   st"), None);
    }
}
