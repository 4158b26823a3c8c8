//! A program must not be able to tell that there are shards.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use unikiln_net::Shutdown;

use crate::support::*;

#[test]
fn connections_spread_over_the_shards_and_are_accepted_in_order() {
    let network = loopback();
    let listener = network.listen_on(80, 100);
    let clients: Vec<_> = (0..40).map(|_| network.dial(local(80))).collect();
    assert!(network.each(|it| it.connections).iter().all(|count| (16..=24).contains(count)));
    CPU.set(2);
    for client in &clients {
        assert_eq!(network.readiness(&listener), Ready::IN);
        let (server, peer) = network.take(&listener).unwrap();
        assert_eq!(peer, network.address(client));
        network.write(client, b"ping").unwrap();
        assert_eq!(network.read(&server).unwrap(), b"ping");
    }
    assert_eq!(network.readiness(&listener), Ready::empty());
    assert_eq!(network.take(&listener).err(), Some(Error::WouldBlock));
}

#[test]
fn each_cpu_connects_from_its_own_shard() {
    let network = loopback();
    let _listener = network.listen_on(80, 100);
    for (cpu, expected) in [(3, [0, 0, 0, 2]), (1, [0, 2, 0, 2])] {
        CPU.set(cpu);
        network.dial(local(80));
        assert_eq!(network.each(|it| it.connections), expected);
    }
}

#[test]
fn the_backlog_bounds_all_shards_together() {
    let network = loopback();
    let listener = network.listen_on(80, 5);
    let clients: Vec<_> = (0..20).map(|_| network.dial(local(80))).collect();
    assert_eq!(clients.iter().filter(|client| network.readiness(client) == Ready::OUT).count(), 6);
    let mut accepted = 0;
    wait(&network, 20_000 * MS, || accepted += std::iter::from_fn(|| network.take(&listener).ok()).count());
    assert_eq!(accepted, 20);
}

#[test]
fn an_option_set_on_a_listener_reaches_connections_in_every_shard() {
    let network = loopback();
    let listener = network.tcp();
    network.set(&listener, SocketOption::KeepCount, 3);
    network.listen(&listener, 100).unwrap();
    network.set(&listener, SocketOption::NoDelay, 1);
    for _ in 0..2 * CPUS {
        network.dial(local(network.address(&listener).port()));
        let (server, _) = network.take(&listener).unwrap();
        let read = |option| network.with(&server, |stack, handle| stack.option(handle, option));
        assert_eq!([SocketOption::KeepCount, SocketOption::NoDelay].map(read), [Ok(3), Ok(1)]);
    }
    assert!(!network.each(|it| it.connections).contains(&0));
}

#[test]
fn a_port_is_taken_in_every_shard_until_its_socket_and_connections_are_gone() {
    let network = loopback();
    let refusals = || {
        let sockets = [(); CPUS].map(|()| network.tcp());
        let errors = sockets.each_ref().map(|socket| network.bind(socket, local(80)).err());
        assert!(
            sockets
                .iter()
                .zip(errors)
                .all(|(it, error)| (network.address(it).port() == 0) == error.is_some())
        );
        sockets.iter().for_each(|socket| network.close(socket));
        errors.iter().filter(|&&error| error == Some(Error::AddressInUse)).count()
    };
    let listener = network.listen_on(80, 1);
    assert_eq!(refusals(), CPUS);
    CPU.set(2);
    let client = network.dial(local(80));
    let (server, _) = network.take(&listener).unwrap();
    [&listener, &server, &client].into_iter().for_each(|socket| network.close(socket));
    assert_eq!((refusals(), network.each(|it| it.time_wait)), (CPUS, vec![0, 0, 1, 0]));
    wait(&network, 70_000 * MS, || {});
    assert_eq!((refusals(), network.each(|it| it.sockets)), (CPUS - 1, vec![0; CPUS]));
}

#[test]
fn a_bound_socket_connects_wherever_its_flow_belongs_and_may_try_again() {
    let network = loopback();
    let listener = network.listen_on(80, 1);
    for port in 1000..1040 {
        let watcher = Watcher::default();
        let client = network.open(Family::Ipv4, Protocol::Tcp, watcher.clone()).unwrap();
        network.bind(&client, local(port)).unwrap();
        assert_eq!(network.bind(&client, local(1)), Err(Error::Invalid));
        for (to, outcome) in [(81, Err(Error::ConnectionRefused)), (80, Ok(()))] {
            assert_eq!(network.connect(&client, local(to)), Err(Error::InProgress));
            assert_ne!(watcher.swap(0, SeqCst), 0);
            assert_eq!(network.connect(&client, local(to)), outcome);
        }
        assert_eq!(network.connect(&client, local(82)), Err(Error::AlreadyConnected));
        assert_eq!(network.listen(&client, 1), Err(Error::Invalid));
        let (server, peer) = network.take(&listener).unwrap();
        network.write(&server, b"hello").unwrap();
        assert_eq!((peer, network.read(&client).unwrap()), (local(port), b"hello".into()));
        network.close(&client);
        assert_eq!((network.read(&server), Arc::strong_count(&watcher)), (Ok(vec![]), 1));
    }
    assert!(!network.each(|it| it.connections).contains(&0));
}

#[test]
fn a_listener_that_is_shut_down_resets_what_waits_in_every_shard_and_may_listen_again() {
    let network = loopback();
    let listener = network.listen_on(80, 100);
    let clients = [(); 8].map(|()| network.dial(local(80)));
    network.change(&listener, |stack, handle| stack.shutdown(handle, Shutdown::Both)).unwrap();
    assert!(clients.iter().all(|client| network.read(client) == Err(Error::ConnectionReset)));
    assert_eq!(network.take(&listener).err(), Some(Error::Invalid));
    network.listen(&listener, 100).unwrap();
    assert_eq!(network.readiness(&listener), Ready::empty());
    network.dial(local(80));
    assert!(network.take(&listener).is_ok());
}

#[test]
fn one_shard_may_use_the_whole_budget_but_all_together_no_more() {
    const SMALL: usize = 8 << 20;
    let network = Network::new(config(2, SMALL), None, CPUS);
    let fill = |protocol| {
        std::iter::from_fn(|| network.open(Family::Ipv4, protocol, Watcher::default()).ok()).collect()
    };
    let in_first: Vec<_> = fill(Protocol::Udp);
    assert!(in_first.len() > SMALL / 3000 && fill(Protocol::Tcp).len() < 10);
    in_first.iter().for_each(|socket| network.close(socket));
    wait(&network, 3000 * MS, || {});
    let in_all: Vec<_> = fill(Protocol::Tcp);
    assert!((in_first.len() * 8 / 10..=in_first.len()).contains(&in_all.len()), "{}", in_all.len());
}
