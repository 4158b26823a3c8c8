//! SYN cookies.

use smoltcp::wire::{
    TcpControl::{self, Syn},
    TcpRepr,
};

use crate::support::{script::Script, *};

/// A listener with 5,000 peers that never finish their handshakes.
fn flooded() -> Script {
    let mut script = Script::listening();
    for src_port in 10_000..15_000 {
        assert_eq!(script.play(&TcpRepr { src_port, ..script.segment(Syn, 0, None, b"") }).len(), 1);
    }
    script
}

#[test]
fn half_open_connections_do_not_shut_out_a_client() {
    let script = flooded();
    let before = script.host.stats();
    assert_eq!((before.connections, before.syn_cookies_sent), (4096, 904));
    let (mut script, socket) = script.connect();
    script.data(1, 1, b"GET");
    assert_eq!(script.host.read(socket, 10).unwrap(), b"GET");
    // The peer's MSS of 1,000 is rounded down, and its SACK is kept.
    assert_eq!(script.write(socket, 600), ["1+536 ack 4", "537+64 ack 4"]);
    assert_eq!(script.data(10, 601, b"x"), ["601 ack 4 10..11"]);
}

#[test]
fn a_cookie_may_come_back_with_data() {
    let mut script = flooded();
    script.send(Syn, 0, None, b"");
    script.data(1, 1, b"GET");
    let (socket, _) = script.host.accept(script.listener).unwrap();
    assert_eq!(script.host.read(socket, 10).unwrap(), b"GET");
}

#[test]
fn a_cookie_that_is_altered_or_old_gets_a_reset() {
    let mut script = flooded();
    script.send(Syn, 0, None, b"");
    let is_refused = |script: &mut Script, seq, ack| {
        script.send(TcpControl::None, seq, Some(ack), b"")[0].starts_with("RST")
    };
    for bit in 0..32 {
        assert!(is_refused(&mut script, 1, 1_u32.wrapping_add(1 << bit)));
        assert!(is_refused(&mut script, 1_u32.wrapping_add(1 << bit), 1));
    }
    // Another cookie keeps the listener taking them.
    let cookie = script.host_first;
    script.now += 130 * SECOND;
    script.play(&TcpRepr { src_port: 1, ..script.segment(Syn, 0, None, b"") });
    script.wait(100 * MS);
    assert_eq!(script.host.stats().syn_cookies_sent, 906);
    script.host_first = cookie;
    assert!(is_refused(&mut script, 1, 1));
    assert_eq!(script.host.accept(script.listener).err(), Some(Error::WouldBlock));
}

#[test]
fn a_connection_from_a_cookie_has_its_options_and_carries_bulk_data() {
    let mut net = Net::between(host(1), flooded().host, 1, Default::default());
    let listener = net.server.listen_on(81, 1);
    let client = net.client.dial(at(2, 81));
    let sent = net.server.stats().syn_cookies_sent;
    net.now = SECOND;
    net.run_for(10 * MS);
    let (server, _) = net.server.accept(listener).unwrap();
    assert_eq!(net.server.stats().syn_cookies_sent, sent + 1);
    let data = random_bytes(1, 40_000);
    assert_eq!(net.server.write(server, &data), Ok(40_000));
    net.run_for(100 * MS);
    assert_eq!(net.client.read(client, data.len()).unwrap(), data);
    let info = net.server.structured_option(server, 6, 11).unwrap();
    // Timestamps, SACK and window scaling.
    assert_eq!((info[5], net.server.option(server, SocketOption::MaxSegment)), (7, Ok(1448)));
}
