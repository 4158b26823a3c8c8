//! Transfers with the host's Linux stack, over a tap in a network namespace of the test's own.

use std::{
    collections::HashMap,
    io::{Read, Write},
    net::{self, TcpListener, TcpStream, UdpSocket},
    thread,
    time::{Duration, Instant},
};

use smoltcp::phy::{self, Device as _, Medium, RxToken, TunTapInterface, TxToken};

use crate::support::{pump::Pump, wire::*, *};

/// `None` in the process that only starts the namespace.
pub fn tap() -> Option<TunTapInterface> {
    namespace::enter().then(|| {
        let tap = TunTapInterface::new("tap0", Medium::Ethernet).unwrap();
        namespace::ip("address add 10.0.0.1/24 dev tap0");
        namespace::ip("link set tap0 up");
        tap
    })
}

/// Runs `linux` in a thread, and the stack with `program` until both are done.
pub fn run(
    mut tap: TunTapInterface,
    host: &mut Host,
    faults: Faults,
    linux: impl FnOnce() + Send + 'static,
    mut program: impl FnMut(&mut Host) -> bool,
) {
    let (mut up, mut down) = (Wire::new(1, faults), Wire::new(2, faults));
    (up.delay, down.delay) = if faults.reordering > 0 { (MS / 10, MS / 10) } else { (0, 0) };
    let (linux, started, epoch) = (thread::spawn(linux), Instant::now(), smoltcp::time::Instant::ZERO);
    loop {
        let now = started.elapsed().as_nanos() as u64;
        assert!(now < 300 * SECOND, "stalled with {:?}", host.stats());
        while let Some((frame, _)) = tap.receive(epoch) {
            up.put(now, vec![frame.consume(<[u8]>::to_vec)]);
        }
        host.nic().arrived.extend(up.take(now));
        while host.poll(now) {}
        let is_done = program(host);
        host.flush(now);
        down.put(now, host.nic().sent());
        for frame in down.take(now) {
            tap.transmit(epoch).unwrap().consume(frame.len(), |room| room.copy_from_slice(&frame));
        }
        if is_done && linux.is_finished() {
            return linux.join().unwrap();
        }
        phy::wait(std::os::fd::AsRawFd::as_raw_fd(&tap), Some(smoltcp::time::Duration::from_millis(1)))
            .unwrap();
    }
}

fn exchange(mut stream: TcpStream, output: &[u8], expected: &[u8]) {
    let mut writer = stream.try_clone().unwrap();
    let mut input = Vec::new();
    thread::scope(|scope| {
        scope
            .spawn(|| writer.write_all(output).and_then(|()| writer.shutdown(net::Shutdown::Write)).unwrap());
        stream.read_to_end(&mut input).unwrap();
    });
    assert!(input == expected);
}

#[test]
fn streams_opened_from_either_end_survive_faults() {
    let Some(tap) = tap() else { return };
    let (ours, theirs) = (|| random_bytes(1, 1 << 20), || random_bytes(2, 1 << 20));
    let mut host = host_with(2, BUDGET, Nic::new(2).with(|nic| nic.offload = true));
    let linux_listener = TcpListener::bind(at(1, 80)).unwrap();
    let linux = move || {
        exchange(linux_listener.accept().unwrap().0, &theirs(), &ours());
        exchange(TcpStream::connect(at(2, 80)).unwrap(), &theirs(), &ours());
    };
    let (listener, socket) = (host.listen_on(80, 1), host.dial(at(1, 80)));
    let mut pumps = HashMap::from([(socket, Pump::start(&mut host, socket, ours()))]);
    run(tap, &mut host, Faults { loss: 2, ..ROUGH }, linux, |host| {
        if let Ok((socket, _)) = host.accept(listener) {
            pumps.insert(socket, Pump::start(host, socket, ours()));
        }
        for event in host.events() {
            pumps.get_mut(&event.socket).into_iter().for_each(|pump| pump.act(host, event.ready));
        }
        pumps.len() == 2 && pumps.values().all(Pump::is_done) && host.stats().connections == 0
    });
    assert!(pumps.values().all(|pump| pump.input == theirs()));
    assert!(host.stats().retransmissions > 0);
}

/// Linux has 28,232 ports to connect from, so most of these meet the TIME_WAIT of an earlier one.
#[test]
fn a_hundred_thousand_connections_leave_nothing_behind() {
    let Some(tap) = tap() else { return };
    let mut host = host(2);
    let listener = host.listen_on(80, 128);
    let linux = || {
        for _ in 0..100_000 / 50 {
            let mut streams: Vec<_> = (0..50).map(|_| TcpStream::connect(at(2, 80)).unwrap()).collect();
            streams.iter_mut().for_each(|stream| stream.write_all(b"ping").unwrap());
            streams
                .into_iter()
                .for_each(|stream| assert_eq!(std::io::read_to_string(stream).unwrap(), "pong"));
        }
    };
    let mut served = 0;
    run(tap, &mut host, Faults::default(), linux, |host| {
        let mut sockets: Vec<_> =
            std::iter::from_fn(|| host.accept(listener).ok()).map(|(socket, _)| socket).collect();
        sockets.extend(host.events().iter().map(|event| event.socket));
        for socket in sockets {
            if host.read(socket, 10).is_ok_and(|request| request == b"ping") {
                host.write(socket, b"pong").unwrap();
                host.close(socket);
                served += 1;
            }
        }
        host.stats().connections == 0
    });
    assert_eq!(served, 100_000);
    host.close(listener);
    host.poll(1000 * SECOND);
    host.assert_holds_nothing();
}

#[test]
fn fragmented_datagrams_and_refusals_are_understood() {
    let Some(tap) = tap() else { return };
    let mut host = host(2);
    let socket = host.udp_on(7);
    let linux = || {
        let socket = UdpSocket::bind(at(1, 0)).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut echo = vec![0; 70_000];
        for (port, len) in [(7, 1), (7, 1473), (7, 65_507), (8, 1)] {
            let data = random_bytes(1, len);
            socket.connect(at(2, port)).and_then(|()| socket.send(&data)).unwrap();
            let expected = if port == 7 { Ok(&data[..]) } else { Err(std::io::ErrorKind::ConnectionRefused) };
            assert_eq!(
                socket.recv(&mut echo).map(|len| &echo[..len]).map_err(|error| error.kind()),
                expected
            );
        }
        assert_eq!(TcpStream::connect(at(2, 8)).unwrap_err().kind(), std::io::ErrorKind::ConnectionRefused);
    };
    run(tap, &mut host, Faults::default(), linux, |host| {
        if let Ok((data, received)) = host.read_with(socket, 70_000, MessageFlags::empty()) {
            host.write_to(socket, &data, received.from).unwrap();
        }
        true
    });
}
