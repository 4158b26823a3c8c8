//! Bulk transfer with round trips of 50 ms, on the simulated clock.

use crate::support::{script::Script, *};

fn long_path() -> (Net, Socket, Socket) {
    let [client, server] = [1, 2].map(|number| {
        host_with(
            number,
            BUDGET,
            Nic::new(number).with(|nic| (nic.ring_size, nic.trusts_checksums) = (usize::MAX, true)),
        )
    });
    let mut net = Net::between(client, server, 0, Default::default());
    (net.up.delay, net.down.delay) = (25 * MS, 25 * MS);
    let (client, server) = net.connect();
    (net, client, server)
}

/// Sends for `seconds`, and returns the bytes that arrived in each round trip, on average.
fn transfer(net: &mut Net, sender: Socket, receiver: Socket, seconds: u64) -> u64 {
    let (limit, mut total) = (net.now + seconds * SECOND, 0);
    loop {
        _ = net.client.send(sender, usize::MAX, None, MessageFlags::empty(), |_, _| Ok(()));
        total += net
            .server
            .recv(receiver, usize::MAX, MessageFlags::empty(), |_, _| Ok(()))
            .map_or(0, |it| it.len);
        if !net.step_until(limit) {
            return total as u64 / (20 * seconds);
        }
    }
}

#[test]
fn buffers_grow_until_megabytes_are_in_flight() {
    let (mut net, sender, receiver) = long_path();
    transfer(&mut net, sender, receiver, 1);
    let each_round_trip = transfer(&mut net, sender, receiver, 1);
    assert!(each_round_trip > 3 << 20, "{each_round_trip}");
    assert_eq!(net.client.option(sender, SocketOption::SendBuffer), Ok(4 << 20));
    assert_eq!(net.server.option(receiver, SocketOption::ReceiveBuffer), Ok(6 << 20));
}

#[test]
fn a_size_that_the_program_chose_is_kept() {
    for option in [SocketOption::SendBuffer, SocketOption::ReceiveBuffer] {
        let (mut net, sender, receiver) = long_path();
        net.client.set_option(sender, option, 50_000).unwrap();
        net.server.set_option(receiver, option, 50_000).unwrap();
        assert!(transfer(&mut net, sender, receiver, 2) <= 100_000);
    }
}

#[test]
fn a_slow_reader_gets_no_larger_buffer() {
    let (mut net, sender, receiver) = long_path();
    for _ in 0..100 {
        _ = net.client.write(sender, &[0; 100_000]);
        net.run_for(50 * MS);
        _ = net.server.read(receiver, 20_000);
    }
    assert_eq!(net.server.option(receiver, SocketOption::ReceiveBuffer), Ok(256 << 10));
}

#[test]
fn with_one_loss_in_a_thousand_the_window_is_what_theory_gives() {
    let (mut net, sender, receiver) = long_path();
    net.up.rare_loss = Some(1000);
    transfer(&mut net, sender, receiver, 20);
    // Here CUBIC follows Reno, whose mean window is 1.2 / sqrt(p): 38 segments. Losses at random times give more.
    let segments = transfer(&mut net, sender, receiver, 100) / 1448;
    assert!((36..56).contains(&segments), "{segments}");
}

#[test]
fn slow_start_fills_a_narrow_link_and_loses_nothing() {
    let (mut net, sender, receiver) = long_path();
    net.up.byte_time = 80;
    transfer(&mut net, sender, receiver, 1);
    let (segments, capacity) = (transfer(&mut net, sender, receiver, 1) / 1448, 50 * MS / (1514 * 80));
    assert!(segments.abs_diff(capacity) < 5, "{segments} of {capacity}");
    assert_eq!(net.client.stats().retransmissions, 0);
}

#[test]
fn a_segment_that_is_lost_twice_needs_no_timeout() {
    let (mut script, socket) = Script::connected();
    script.write(socket, 20_000);
    let resent = script.sack(1, &[(1001, 10_001)]);
    assert_eq!(resent[..2], ["1+1000 ack 1", "10001+1000 ack 1"]);
    assert_eq!(script.sack(1, &[(1001, 11_001)])[0], "1+1000 ack 1");
}

#[test]
fn the_algorithm_is_cubic_unless_reno_is_asked_for() {
    const TCP_CONGESTION: (u32, u32) = (6, 13);
    let (mut host, (level, name)) = (host(1), TCP_CONGESTION);
    let socket = host.tcp();
    assert!(host.structured_option(socket, level, name).unwrap().starts_with(b"cubic\0"));
    assert_eq!(host.set_structured_option(socket, level, name, b"bbr"), Err(Error::NoSuchAlgorithm));
    host.set_structured_option(socket, level, name, b"reno").unwrap();
    assert!(host.structured_option(socket, level, name).unwrap().starts_with(b"reno\0"));
}
