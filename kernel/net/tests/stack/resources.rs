//! Load, leaks and the memory budget, by counting real allocations.

use std::collections::HashMap;

use allocation_counter::measure;
use smoltcp::wire::TcpControl::Syn;

use crate::support::{pump::Pump, script::Script, wire::Faults, *};

/// Serves `count` requests, each on its own connection, 50 at a time. The ends take turns to close first.
fn churn(net: &mut Net, listener: Socket, count: usize) {
    for round in 0..count / 50 {
        let clients = [(); 50].map(|()| net.client.dial(at(2, 80)));
        net.run_for(10 * MS);
        clients.iter().for_each(|&client| assert_eq!(net.client.write(client, b"ping"), Ok(4)));
        net.run_for(5 * MS);
        let servers = clients.map(|_| net.server.accept(listener).unwrap().0);
        for server in servers {
            assert_eq!(net.server.read(server, 10).unwrap(), b"ping");
            net.server.write(server, b"pong").unwrap();
            if round % 2 == 0 {
                net.server.close(server);
            }
        }
        net.run_for(5 * MS);
        for client in clients {
            assert_eq!(net.client.read(client, 10).unwrap(), b"pong");
            net.client.close(client);
        }
        net.run_for(5 * MS);
        servers.into_iter().for_each(|server| net.server.close(server));
    }
    net.run_for(100 * SECOND);
}

#[test]
fn a_hundred_thousand_connections_leave_nothing_behind() {
    let mut net = Net::new();
    let listener = net.server.listen_on(80, 128);
    churn(&mut net, listener, 1000);
    let growth = measure(|| churn(&mut net, listener, 100_000)).bytes_current;
    assert!(growth < 4096, "{growth} bytes more than before");
    assert_eq!(net.server.stats().retransmissions + net.client.stats().retransmissions, 0);
    net.server.close(listener);
    net.assert_ends_clean();
}

#[test]
fn an_idle_connection_takes_under_2_kib_and_no_time() {
    const COUNT: usize = 15_000;
    let mut net = Net::new();
    let listener = net.server.listen_on(80, 128);
    let data = [0; 30_000];
    let allocated = measure(|| {
        for _ in 0..COUNT {
            let client = net.client.dial(at(2, 80));
            net.run_for(10 * MS);
            let (server, _) = net.server.accept(listener).unwrap();
            net.client.write(client, &data[..3000]).unwrap();
            net.server.write(server, &data).unwrap();
            net.run_for(100 * MS);
            assert_eq!(net.server.read(server, data.len()).unwrap().len(), 3000);
            assert_eq!(net.client.read(client, data.len()).unwrap().len(), data.len());
        }
        net.run_for(10 * SECOND);
    });
    let each = allocated.bytes_current as usize / (2 * COUNT);
    println!("{each} bytes for each idle connection");
    assert!(each < 2048);
    assert_eq!((net.server.stats().connections, net.server.stats().buffer_bytes), (COUNT, 0));
    assert_eq!(net.server.next_deadline(), None);
}

#[test]
fn five_thousand_connects_at_once_are_all_accepted() {
    let mut net = Net::new();
    let listener = net.server.listen_on(80, 128);
    let clients: Vec<_> = (0..5000).map(|_| net.client.dial(at(2, 80))).collect();
    let mut accepted = 0;
    while net.step() {
        accepted += std::iter::from_fn(|| net.server.accept(listener).ok()).count();
    }
    assert_eq!(accepted, 5000);
    assert!(clients.iter().all(|&client| net.client.connect(client, at(2, 80)) == Ok(())));
}

#[test]
fn sockets_that_share_a_port_share_its_connections() {
    let mut net = Net::new();
    let listeners = [(); 4].map(|()| {
        let socket = net.server.tcp();
        net.server.set_option(socket, SocketOption::ReusePort, 1).unwrap();
        net.server.bind(socket, at(2, 80)).unwrap();
        net.server.listen(socket, 1000).unwrap();
        socket
    });
    (0..1000).for_each(|_| _ = net.client.dial(at(2, 80)));
    net.run_for(SECOND);
    let shares = listeners.map(|listener| std::iter::from_fn(|| net.server.accept(listener).ok()).count());
    assert!(shares.iter().sum::<usize>() == 1000 && shares.iter().all(|&share| share > 170), "{shares:?}");
}

#[test]
fn many_transfers_finish_within_a_small_budget() {
    const SMALL: usize = 1 << 20;
    let [client, server] = [1, 2].map(|number| host_with(number, SMALL, Nic::new(number)));
    let mut net = Net::between(client, server, 0, Faults { loss: 1, ..Faults::default() });
    let pairs: Vec<_> = (0..100).map(|_| net.connect()).collect();
    let data = random_bytes(1, 100_000);
    let (mut clients, mut servers) = (HashMap::new(), HashMap::new());
    for (client, server) in pairs {
        clients.insert(client, Pump::start(&mut net.client, client, data.clone()));
        servers.insert(server, Pump::start(&mut net.server, server, data.clone()));
    }
    while net.step() {
        for (host, pumps) in [(&mut net.client, &mut clients), (&mut net.server, &mut servers)] {
            assert!(host.stats().buffer_bytes + host.stats().cached_bytes < SMALL);
            while let Some(event) = host.next_event() {
                pumps.get_mut(&event.socket).into_iter().for_each(|pump| pump.act(host, event.ready));
            }
        }
    }
    assert!(clients.values().chain(servers.values()).all(|pump| pump.input == data));
}

#[test]
fn a_writer_that_found_no_memory_is_woken() {
    let mut net = Net::between(host(1), host_with(2, 256 << 10, Nic::new(2)), 0, Faults::default());
    let pairs: Vec<_> = (0..40).map(|_| net.connect()).collect();
    net.up.faults.loss = 100;
    let is_refused =
        |&(_, server): &(Socket, Socket)| net.server.write(server, &[0; 200_000]) == Err(Error::WouldBlock);
    let (_, starved) = pairs.into_iter().find(is_refused).unwrap();
    net.run_for(SECOND);
    assert_eq!((net.server.events(), net.server.readiness(starved)), (vec![], Ready::empty()));
    net.up.faults.loss = 0;
    net.run_for(5 * SECOND);
    assert!(net.server.events().contains(&Event { socket: starved, ready: Ready::OUT }));
}

#[test]
fn peers_that_open_send_and_never_finish_stay_within_the_budget() {
    const SMALL: usize = 2 << 20;
    let mut script = Script::listening();
    script.host = host_with(2, SMALL, Nic::new(2));
    script.inject(frames::arp(smoltcp::wire::ArpOperation::Request, 1, 2));
    script.host.listen_on(80, 4096);
    let allocated = measure(|| {
        for port in 1..20_000 {
            let mut syn = script.segment(Syn, 0, None, b"");
            syn.src_port = port;
            if script.play(&syn).is_empty() || port < 500 {
                continue;
            }
            for seq in (0..20).map(|nth| 1 + nth * 1100 + u32::from(port % 2)) {
                let mut segment = script.segment(
                    smoltcp::wire::TcpControl::None,
                    seq,
                    Some(1),
                    &[0; 1100][(port % 2).into()..],
                );
                segment.src_port = port;
                script.play(&segment);
            }
        }
    });
    assert!((SMALL / 4..SMALL).contains(&(allocated.bytes_max as usize)), "{allocated:?}");
    assert_eq!(script.host.open(Family::Ipv4, Protocol::Tcp), Err(Error::NoBuffers));
}

#[test]
fn memory_goes_back_after_a_burst() {
    let mut net = Net::new();
    let listener = net.server.listen_on(80, 128);
    churn(&mut net, listener, 50);
    let allocated = measure(|| {
        let pairs: Vec<_> = (0..5000)
            .map(|_| {
                let client = net.client.dial(at(2, 80));
                net.run_for(10 * MS);
                let (server, _) = net.server.accept(listener).unwrap();
                net.server.write(server, &[0; 3000]).unwrap();
                (client, server)
            })
            .collect();
        net.run_for(SECOND);
        for (client, server) in pairs {
            net.client.read(client, 3000).unwrap();
            net.client.close(client);
            net.server.close(server);
            net.step();
        }
        net.run_for(100 * SECOND);
        // The test's own queues have grown too.
        net.client.nic().arrived.shrink_to_fit();
        net.server.nic().arrived.shrink_to_fit();
    });
    assert!(allocated.bytes_max > 10 << 20 && allocated.bytes_current < 32 << 10, "{allocated:?}");
}

#[test]
fn a_machine_with_no_memory_to_spare_refuses_sockets_and_recovers() {
    let mut net = Net::new();
    let (client, server) = net.connect();
    MACHINE_HAS_ROOM.set(false);
    let mut sockets = Vec::with_capacity(1000);
    let allocated = measure(|| {
        sockets.extend(std::iter::from_fn(|| net.server.open(Family::Ipv4, Protocol::Udp).ok()).take(1000));
        while net.client.write(client, &[7; 10_000]).is_ok() {}
    });
    assert!(allocated.bytes_max < 400 << 10, "{allocated:?}");
    assert_eq!(net.server.open(Family::Ipv4, Protocol::Tcp), Err(Error::NoBuffers));
    net.run_for(SECOND);
    let written = net.client.unacknowledged_bytes(client).unwrap() + net.server.unread_bytes(server).unwrap();
    MACHINE_HAS_ROOM.set(true);
    net.run_for(10 * SECOND);
    let first = net.server.read(server, usize::MAX).unwrap();
    net.run_for(10 * SECOND);
    assert_eq!([first, net.server.read(server, usize::MAX).unwrap_or_default()].concat(), vec![7; written]);
}
