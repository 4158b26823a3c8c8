//! No frame and no order of calls panics the stack, hangs it or leaks. Frames are real traffic with changes, and
//! their checksums are put right, so that they get past the first checks.

use fastrand::Rng;
use smoltcp::wire::{DhcpMessageType, Icmpv4Packet, Icmpv6Packet, IpProtocol, Ipv4Packet, Ipv6Packet};

use crate::{
    dhcp::Client,
    support::{wire::Faults, *},
};

const OPTIONS: [SocketOption; 14] = {
    use SocketOption::*;
    [
        ReuseAddress,
        ReusePort,
        KeepAlive,
        Broadcast,
        Linger,
        SendBuffer,
        ReceiveBuffer,
        V6Only,
        NoDelay,
        Cork,
        QuickAck,
        MaxSegment,
        DeferAcceptSeconds,
        UserTimeoutMilliseconds,
    ]
};

/// For a longer search, set `UNIKILN_FUZZ_SEEDS`.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("UNIKILN_FUZZ_SEEDS").map_or(300, |count| count.parse().unwrap())
}

fn mutate(frame: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut frame = frame.to_vec();
    if random.u8(..10) == 0 {
        frame = frames::icmp(
            random.choice([3, 3, 8, 11]).unwrap(),
            random.u8(..6),
            random.u32(..1600),
            &frame[14..],
        );
    }
    for _ in 0..random.u8(1..4) {
        // Mostly in the TCP header and its options.
        let position =
            if random.bool() { random.usize(38..80) } else { random.usize(..frame.len().min(320)) };
        let Some(byte) = frame.get_mut(position) else { continue };
        let changes =
            [random.u8(..), 0, 0xff, *byte ^ 0x80, *byte ^ 1 << random.u8(..8), byte.wrapping_add(1)];
        *byte = random.choice(changes).unwrap();
    }
    let is_resized = random.u8(..8) == 0;
    if is_resized {
        let len = random.usize(..frame.len() + 40);
        frame.resize(len, random.u8(..));
    }
    let len = frame.len();
    if len >= 58 && frame[12] == 0x86 {
        let mut header = Ipv6Packet::new_unchecked(&mut frame[14..]);
        if is_resized {
            header.set_payload_len(len as u16 - 54);
        }
        let (source, destination) = (header.src_addr(), header.dst_addr());
        if header.next_header() == IpProtocol::Icmpv6 {
            Icmpv6Packet::new_unchecked(&mut frame[54..]).fill_checksum(&source, &destination);
        }
    } else if len >= 74 || len >= 34 && frame[14] == 0x45 {
        let mut header = Ipv4Packet::new_unchecked(&mut frame[14..]);
        if is_resized {
            header.set_total_len(len as u16 - 14);
        }
        header.fill_checksum();
    }
    if len >= 42 && frame[23] == 1 {
        Icmpv4Packet::new_unchecked(&mut frame[34..]).fill_checksum();
    }
    frame
}

fn call(host: &mut Host, sockets: &mut Vec<Socket>, random: &mut Rng) {
    let port = random.u16(79..82);
    let texts = [
        "10.0.0.1",
        "10.0.0.2",
        "10.0.0.1",
        "10.0.0.2",
        "0.0.0.0",
        "127.0.0.1",
        "10.0.0.255",
        "10.0.0.9",
        "[::]",
        "[::1]",
        "[fe80::ff:fe00:1]",
        "[fe80::ff:fe00:2]",
        "[ff02::1]",
        "224.0.0.1",
    ];
    let address = format!("{}:{port}", random.choice(texts).unwrap()).parse().unwrap();
    let recent = sockets.len().saturating_sub(8);
    let socket = sockets[random.usize(recent..sockets.len())];
    let scale = random.u32(..18);
    let len = random.usize(..1 << scale);
    let flags = MessageFlags::from_bits_truncate(random.u32(..) & random.u32(..));
    let copy = if random.u8(..20) == 0 { Err(Fault) } else { Ok(()) };
    use Protocol::*;
    let protocol = random.choice([Tcp, Tcp, Tcp, Udp, Udp, UdpLite, Echo, RawIcmp, Netlink]).unwrap();
    let bytes = [[128, 0], [8, 0], [random.u8(..), 0]][random.usize(..3)];
    let fill = |_, piece: &mut [u8]| {
        piece.iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte);
        copy
    };
    match random.u8(..40) {
        0 => sockets.extend(host.open(Family::Ipv6, protocol)),
        1 => sockets.extend(host.open(Family::Ipv4, protocol)),
        2 => _ = host.bind(socket, address),
        3 => _ = host.listen(socket, random.i32(-1..3)),
        4 | 5 => _ = host.connect(socket, address),
        6 => {
            _ = host
                .shutdown(socket, random.choice([Shutdown::Read, Shutdown::Write, Shutdown::Both]).unwrap())
        }
        7 if random.bool() => _ = host.disconnect(socket),
        7 => host.close(socket),
        8 => {
            let other = host.open(Family::Ipv4, Protocol::Tcp);
            sockets.extend(other.inspect(|&other| _ = host.connect(other, at(random.u8(1..3), 80))));
        }
        9..12 => {
            sockets.extend(host.accept(sockets[0]).or_else(|_| host.accept(socket)).map(|(socket, _)| socket))
        }
        12 | 13 => {
            let value = random.choice([0, 1, -1, 100, 5000, i32::MAX, i32::MIN]).unwrap();
            _ = host.set_option(socket, random.choice(OPTIONS).unwrap(), value);
        }
        14 => _ = (host.readiness(socket), host.option(socket, SocketOption::Error), host.events()),
        15..28 => _ = host.send(socket, len, random.bool().then_some(address), flags, fill),
        _ => _ = host.recv(socket, len, flags, |_, _| copy),
    }
}

#[test]
fn changed_frames_and_random_calls() {
    for seed in seeds() {
        let random = &mut Rng::with_seed(seed);
        let [client, server] = [1, 2].map(|number| {
            let nic = Nic::new(number).with(|nic| {
                (nic.trusts_checksums, nic.offload) = (true, random.bool());
                nic.ring_size = random.choice([2, 256]).unwrap();
            });
            host_with(number, random.choice([100 << 10, BUDGET]).unwrap(), nic)
        });
        let mut net =
            Net::between(client, server, seed, Faults { loss: 5, reordering: 10, ..Faults::default() });
        let (client, server) = net.connect();
        net.client.start_ipv6();
        net.server.start_ipv6();
        let mut sockets = [(&mut net.client, client), (&mut net.server, server)].map(|(host, socket)| {
            vec![host.listen_on(80, 8), host.listen_on(81, 8), host.udp_on(80), socket]
        });
        let change_rate = random.choice([2, 10, 50]).unwrap();
        for _ in 0..1500 {
            let ends = [(&mut net.client, &mut net.up), (&mut net.server, &mut net.down)];
            for ((host, wire), sockets) in ends.into_iter().zip(&mut sockets) {
                call(host, sockets, random);
                host.flush(net.now);
                for frame in host.nic().sent() {
                    let changed = (random.u8(..100) < change_rate).then(|| mutate(&frame, random));
                    wire.put(net.now, changed.into_iter().chain([frame]).collect());
                }
            }
            let limit = net.now + if random.u8(..200) == 0 { 30 * SECOND } else { 2 * MS };
            net.step_until(limit);
        }
        for (host, sockets) in [&mut net.client, &mut net.server].into_iter().zip(sockets) {
            sockets.into_iter().for_each(|socket| host.close(socket));
        }
        net.assert_ends_clean();
    }
}

#[test]
fn changed_router_advertisements() {
    let mut configured = 0;
    for seed in seeds() {
        let (random, mut host) = (&mut Rng::with_seed(seed), host(2));
        host.start_ipv6();
        for step in 0..40 {
            let mut frame = crate::ipv6::discovery(255, crate::ipv6::router_advertisement());
            let position = random.usize(70..frame.len());
            frame[position] = random.choice([0, 1, 3, 5, 64, 0xff]).unwrap();
            host.nic().arrived.push_back(mutate(&frame, random));
            host.poll(step * SECOND);
            assert!(host.next_deadline().is_none_or(|deadline| deadline > step * SECOND));
        }
        configured += usize::from(host.devices()[1].addresses.len() > 2);
    }
    assert!(configured > 0);
}

#[test]
fn changed_dhcp_answers() {
    let mut leases = 0;
    for seed in seeds() {
        let random = &mut Rng::with_seed(seed);
        let mut client = Client::start();
        client.host.nic().trusts_checksums = true;
        for _ in 0..20 {
            let kind =
                random.choice([DhcpMessageType::Offer, DhcpMessageType::Ack, DhcpMessageType::Nak]).unwrap();
            let mut frame = client.answer(kind, 0);
            frame[random.usize(282..340)] = random.choice([0, 1, 4, 51, 58, 59, 0xff]).unwrap();
            client.host.nic().arrived.push_back(mutate(&frame, random));
            client.host.poll(client.now);
        }
        leases += usize::from(client.host.ipv4().is_some());
        for _ in 0..20 {
            let deadline = client.host.next_deadline().unwrap();
            assert!(deadline > client.now);
            client.now = deadline;
            client.host.poll(client.now);
            client.host.nic().sent();
        }
    }
    assert!(leases > 0);
}
