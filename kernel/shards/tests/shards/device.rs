//! Frames from and to the one device.

use std::net::{Ipv6Addr, SocketAddr};

use smoltcp::wire::{ArpOperation, IpProtocol, Ipv4Packet, TcpControl, TcpRepr, TcpSeqNumber};

use crate::support::*;

fn listen_at_peer(link: &mut Link, family: Family, address: SocketAddr) -> unikiln_net::Socket {
    let listener = link.peer.open(family, Protocol::Tcp).unwrap();
    link.peer.bind(listener, address).and_then(|()| link.peer.listen(listener, 100)).unwrap();
    listener
}

#[test]
fn clients_reach_every_shard() {
    let mut link = Link::new();
    let listener = link.network.listen_on(80, 1000);
    let clients = [(); 200].map(|()| link.peer.open(Family::Ipv4, Protocol::Tcp).unwrap());
    clients.iter().for_each(|&client| _ = link.peer.connect(client, at(2, 80)));
    link.run_for(20 * MS);
    assert!(link.network.each(|it| it.connections).iter().all(|&count| count > 25));
    for nth in 0..clients.len() {
        CPU.set(nth % CPUS);
        let (server, _) = link.network.take(&listener).unwrap();
        link.network.write(&server, b"hello").unwrap();
    }
    link.run_for(20 * MS);
    assert!(clients.iter().all(|&client| read_all(&mut link.peer, client).unwrap() == b"hello"));
    assert_eq!(link.network.each(|it| it.retransmissions as usize), [0; CPUS]);
}

#[test]
fn every_shard_finds_its_neighbours_in_both_families() {
    let link_local = (Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0xff, 0xfe00, 1), 80).into();
    for (family, address) in [(Family::Ipv4, at(1, 80)), (Family::Ipv6, link_local)] {
        let mut link = Link::new();
        listen_at_peer(&mut link, family, address);
        for _ in 0..CPUS {
            let client = link.network.open(family, Protocol::Tcp, Watcher::default()).unwrap();
            assert_eq!(link.network.connect(&client, address), Err(Error::InProgress));
            link.run_for(20 * MS);
            assert_eq!(link.network.connect(&client, address), Ok(()));
        }
        assert_eq!(link.network.each(|it| it.connections), [1; CPUS]);
    }
}

#[test]
fn a_question_for_our_address_is_answered_once() {
    let network = Network::new(config(2, BUDGET), Some(Nic::new(2)), CPUS);
    network.with_device(|nic| nic.arrived.push_back(frames::arp(ArpOperation::Request, 1, 2)));
    wait(&network, 5 * MS, || {});
    assert_eq!(network.with_device(Nic::sent).unwrap().len(), 1);
}

#[test]
fn what_was_lost_is_sent_again_from_every_shard_whichever_cpu_wrote_it() {
    let mut link = Link::new();
    let listener = listen_at_peer(&mut link, Family::Ipv4, at(1, 80));
    let clients = [(); 8].map(|()| link.network.dial(at(1, 80)));
    link.run_for(3000 * MS);
    link.is_cut = true;
    CPU.set(3);
    clients.iter().for_each(|client| _ = link.network.write(client, b"hello").unwrap());
    link.run_for(50 * MS);
    link.is_cut = false;
    link.run_for(1000 * MS);
    for _ in &clients {
        let (server, _) = link.peer.accept(listener).unwrap();
        assert_eq!(read_all(&mut link.peer, server).unwrap(), b"hello");
    }
    assert!(!link.network.each(|it| it.retransmissions as usize).contains(&0));
}

/// Shards that know their neighbour, host 1, which the test plays.
fn scripted() -> Network {
    let network = Network::new(config(2, BUDGET), Some(Nic::new(2)), CPUS);
    exchange(&network, vec![frames::arp(ArpOperation::Request, 1, 2)]);
    network
}

fn exchange(network: &Network, frames: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    network.with_device(|nic| nic.arrived.extend(frames));
    wait(network, 3 * MS, || {});
    network.with_device(Nic::sent).unwrap()
}

#[test]
fn an_icmp_error_reaches_the_shard_of_the_segment_that_it_quotes() {
    let network = scripted();
    let clients = [(); CPUS].map(|()| network.dial(at(1, 80)));
    let errors = exchange(&network, vec![]).iter().map(|syn| frames::icmp(3, 1, 0, &syn[14..42])).collect();
    exchange(&network, errors);
    assert_eq!(
        clients.map(|client| network.connect(&client, at(1, 80))),
        [Err(Error::HostUnreachable); CPUS]
    );
}

#[test]
fn a_segment_in_fragments_reaches_its_shard() {
    let network = scripted();
    let _listener = network.listen_on(80, 100);
    for src_port in 1..=40 {
        let syn = frames::tcp(&TcpRepr {
            src_port,
            dst_port: 80,
            control: TcpControl::Syn,
            seq_number: TcpSeqNumber(0),
            ack_number: None,
            window_len: 1000,
            window_scale: None,
            max_seg_size: None,
            sack_permitted: false,
            sack_ranges: [None; 3],
            timestamp: None,
            payload: &[],
        });
        let fragments = [(0, &syn[34..50]), (16, &syn[50..])].map(|(offset, piece)| {
            let mut frame = frames::ipv4(ip(1), ip(2), IpProtocol::Tcp, piece);
            let mut header = Ipv4Packet::new_unchecked(&mut frame[14..]);
            header.set_frag_offset(offset);
            header.set_more_frags(offset == 0);
            header.fill_checksum();
            frame
        });
        // The whole SYN finds the connection that its fragments made.
        assert_eq!(exchange(&network, fragments.into()).len(), 1);
        assert_eq!(exchange(&network, vec![syn]).len(), 1);
    }
    let connections = network.each(|it| it.connections);
    assert!(connections.iter().sum::<usize>() == 40 && !connections.contains(&0), "{connections:?}");
}
