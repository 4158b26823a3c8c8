//! Streams arrive whole and in order, in both directions at once, whatever the link does.

use crate::support::{pump::Pump, wire::*, *};

/// Returns the time that the transfer took.
fn exchange(net: &mut Net, (client, server): (Socket, Socket), seed: u64, up: usize, down: usize) -> u64 {
    let (request, reply) = (random_bytes(seed, up), random_bytes(!seed, down));
    let started = net.now;
    let mut client = Pump::start(&mut net.client, client, request.clone());
    let mut server = Pump::start(&mut net.server, server, reply.clone());
    while !(client.is_done() && server.is_done()) {
        assert!(net.step(), "seed {seed} stalled");
        client.run(&mut net.client);
        server.run(&mut net.server);
    }
    assert!(server.input == request && client.input == reply, "seed {seed} changed the data");
    let elapsed = net.now - started;
    net.client.close(client.socket);
    net.server.close(server.socket);
    net.assert_ends_clean();
    elapsed
}

/// The seed also chooses the offloads, the ring and buffer sizes, and Nagle's algorithm.
fn exchange_under(faults: Faults, seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let [client, server] = [1, 2].map(|number| {
            let nic = Nic::new(number).with(|nic| {
                nic.offload = random.bool();
                nic.ring_size = random.choice([1, 4, 256, 256]).unwrap();
            });
            host_with(number, BUDGET, nic)
        });
        let mut net = Net::between(client, server, seed, Faults::default());
        let sockets = net.connect();
        (net.up.faults, net.down.faults) = (faults, faults);
        for (host, socket) in [(&mut net.client, sockets.0), (&mut net.server, sockets.1)] {
            host.set_option(socket, SocketOption::NoDelay, random.i32(0..2)).unwrap();
            for option in [SocketOption::SendBuffer, SocketOption::ReceiveBuffer] {
                host.set_option(socket, option, random.choice([1, 8_000, 100_000, 1 << 20]).unwrap())
                    .unwrap();
            }
        }
        exchange(&mut net, sockets, seed, random.usize(..300_000), random.usize(..300_000));
    }
}

#[test]
fn on_a_perfect_link() {
    exchange_under(Faults::default(), 0..50);
}

#[test]
fn under_loss() {
    exchange_under(Faults { loss: 2, ..Faults::default() }, 100..200);
    exchange_under(Faults { loss: 15, ..Faults::default() }, 200..300);
}

#[test]
fn under_duplication() {
    exchange_under(Faults { duplication: 30, ..Faults::default() }, 300..400);
}

#[test]
fn under_reordering() {
    exchange_under(Faults { reordering: 40, ..Faults::default() }, 400..500);
}

#[test]
fn under_all_faults_at_once() {
    exchange_under(ROUGH, 500..800);
}

#[test]
fn short_connections_open_and_close_under_faults() {
    for seed in 0..2000 {
        let mut net = Net::between(host(1), host(2), seed, ROUGH);
        let sockets = net.connect();
        exchange(&mut net, sockets, seed, seed as usize % 3 * 100, seed as usize % 5 * 700);
    }
}

#[test]
fn a_long_link_is_filled_beyond_64_kib_with_nothing_sent_twice() {
    let mut net = Net::new();
    (net.up.delay, net.down.delay) = (25 * MS, 25 * MS);
    let sockets = net.connect();
    let round_trips = exchange(&mut net, sockets, 1, 0, 16 << 20) / (50 * MS);
    assert!(round_trips < 80, "{round_trips} round trips");
    assert_eq!(net.server.stats().retransmissions, 0);
}

#[test]
fn a_full_ring_loses_nothing() {
    let server = host_with(2, BUDGET, Nic::new(2).with(|nic| nic.ring_size = 1));
    let mut net = Net::between(host(1), server, 0, Faults::default());
    let sockets = net.connect();
    exchange(&mut net, sockets, 1, 100_000, 1 << 20);
    assert_eq!(net.server.stats().retransmissions + net.client.stats().retransmissions, 0);
}

#[test]
fn segmentation_offload_takes_large_frames() {
    let server = host_with(2, BUDGET, Nic::new(2).with(|nic| nic.offload = true));
    let mut net = Net::between(host(1), server, 0, Faults::default());
    let sockets = net.connect();
    exchange(&mut net, sockets, 1, 0, 8 << 20);
    assert!(net.server.stats().sent.frames < 250, "{:?}", net.server.stats());
}

#[test]
fn lent_bytes_fill_the_send_buffer_and_take_no_memory() {
    let mut net = Net::new();
    let (_, server) = net.connect();
    net.server.set_option(server, SocketOption::SendBuffer, 50_000).unwrap();
    let bytes = random_bytes(1, 1 << 20).leak();
    assert_eq!(net.server.lend(server, &bytes[..100]), 0);
    assert_eq!([(); 2].map(|()| net.server.lend(server, bytes)), [100_000, 0]);
    assert!(net.server.stats().buffer_bytes < 1000, "{:?}", net.server.stats());
    assert_eq!(net.server.write(server, bytes), Err(Error::WouldBlock));
}

#[test]
fn over_loopback_with_no_device_and_no_time() {
    for address in ["127.0.0.1:80", "127.1.2.3:80", "[::1]:80"] {
        let address: std::net::SocketAddr = address.parse().unwrap();
        let mut host = loopback_host();
        let listener = host.open(Family::Ipv6, Protocol::Tcp).unwrap();
        host.bind(listener, "[::]:80".parse().unwrap()).unwrap();
        host.listen(listener, 1).unwrap();
        let client =
            host.open(if address.is_ipv4() { Family::Ipv4 } else { Family::Ipv6 }, Protocol::Tcp).unwrap();
        assert_eq!(host.connect(client, address), Err(Error::InProgress));
        assert_eq!(host.flush_need(), FlushNeed::Now);
        host.flush(0);
        let (server, _) = host.accept(listener).unwrap();
        let data = [random_bytes(1, 3 << 20), random_bytes(2, 2 << 20)];
        let mut pumps = [(client, &data[0]), (server, &data[1])]
            .map(|(socket, data)| Pump::start(&mut host, socket, data.clone()));
        while !pumps.iter().all(Pump::is_done) {
            host.flush(0);
            let event = host.next_event().expect("the transfer stalled");
            pumps
                .iter_mut()
                .filter(|pump| pump.socket == event.socket)
                .for_each(|pump| pump.act(&mut host, event.ready));
        }
        assert!(pumps[0].input == data[1] && pumps[1].input == data[0]);
        [listener, client, server].into_iter().for_each(|socket| host.close(socket));
        host.flush(0);
        host.poll(100 * SECOND);
        host.assert_holds_nothing();
    }
}
