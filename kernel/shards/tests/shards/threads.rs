//! Each CPU is a real thread. The locks check their own order.

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
};

use unikiln_net::Shutdown;

use crate::support::*;

fn on_every_cpu(work: impl Fn(usize) + Sync) {
    thread::scope(|scope| {
        for cpu in 0..CPUS {
            let work = &work;
            scope.spawn(move || {
                CPU.set(cpu);
                work(cpu)
            });
        }
    });
}

#[test]
fn each_connection_is_accepted_once_while_all_cpus_connect_and_accept() {
    const EACH: usize = 300;
    let network = loopback();
    let listener = network.listen_on(80, 4096);
    let served = AtomicUsize::new(0);
    on_every_cpu(|cpu| {
        let mut pairs = Vec::new();
        for nth in 0..EACH {
            let client = network.tcp();
            if nth % 5 == 0 {
                network.bind(&client, local((1000 + cpu * EACH + nth) as u16)).unwrap();
            }
            assert_eq!(network.connect(&client, local(80)), Err(Error::InProgress));
            // Every CPU connects before it accepts, so there is one for each.
            let (server, peer) = loop {
                match network.take(&listener) {
                    Err(Error::WouldBlock) => thread::yield_now(),
                    other => break other.unwrap(),
                }
            };
            network.write(&server, &peer.port().to_le_bytes()).unwrap();
            network.close(&server);
            pairs.push(client);
        }
        served.fetch_add(1, SeqCst);
        while served.load(SeqCst) < CPUS {
            thread::yield_now();
        }
        for client in pairs {
            assert_eq!(network.read(&client).unwrap(), network.address(&client).port().to_le_bytes());
            network.close(&client);
        }
    });
    network.close(&listener);
    wait(&network, 70_000 * MS, || {});
    assert_eq!(network.each(|it| it.sockets + it.time_wait + it.buffer_bytes), [0; CPUS]);
}

#[test]
fn of_cpus_that_bind_one_port_at_once_one_gets_it() {
    let network = loopback();
    let winners = AtomicUsize::new(0);
    on_every_cpu(|_| {
        for port in 1000..1200 {
            winners.fetch_add(network.bind(&network.tcp(), local(port)).is_ok().into(), SeqCst);
        }
    });
    assert_eq!(winners.into_inner(), 200);
}

#[test]
fn any_calls_at_once_on_the_same_sockets_leave_nothing_behind() {
    let network = loopback();
    for round in 0..40 {
        let sockets = [(); 6].map(|()| network.tcp());
        on_every_cpu(|cpu| {
            let mut random = fastrand::Rng::with_seed(round * 10 + cpu as u64);
            for _ in 0..100 {
                let (socket, address) = (random.choice(&sockets).unwrap(), local(random.u16(80..84)));
                _ = match random.u8(..9) {
                    0 => network.bind(socket, address),
                    1 => network.listen(socket, 2),
                    2 | 3 => network.connect(socket, address),
                    4 => network.take(socket).map(|(accepted, _)| network.close(&accepted)),
                    5 => network.write(socket, b"data").map(drop),
                    6 => network.read(socket).map(drop),
                    7 => network.change(socket, |stack, handle| stack.shutdown(handle, Shutdown::Both)),
                    _ => network.change(socket, |stack, handle| stack.disconnect(handle)),
                };
            }
        });
        sockets.iter().for_each(|socket| network.close(socket));
    }
    wait(&network, 1_000_000 * MS, || {});
    assert_eq!(network.each(|it| it.sockets + it.time_wait + it.buffer_bytes), [0; CPUS]);
}

#[test]
fn a_stream_stays_in_order_while_all_cpus_poll_the_device() {
    const BYTES: usize = 2 << 20;
    let mut link = Link::new();
    let listener = link.network.listen_on(80, 1);
    let client = link.peer.open(Family::Ipv4, Protocol::Tcp).unwrap();
    _ = link.peer.connect(client, at(2, 80));
    link.run_for(20 * MS);
    let (server, _) = link.network.take(&listener).unwrap();
    let (network, peer, now) = (&link.network, std::sync::Mutex::new((&mut link.peer, 0)), NOW.get());
    let received = AtomicUsize::new(0);
    on_every_cpu(|_| {
        NOW.set(now);
        while received.load(SeqCst) < BYTES {
            {
                let (peer, sent) = &mut *peer.lock().unwrap();
                peer.device_mut().unwrap().arrived.extend(network.with_device(Nic::sent).unwrap());
                *sent +=
                    peer.send(client, BYTES - *sent, None, MessageFlags::empty(), |_, _| Ok(())).unwrap_or(0);
                peer.poll(now);
                network.with_device(|nic| nic.arrived.extend(peer.device_mut().unwrap().sent()));
            }
            network.on_interrupt(true, now);
            received.fetch_add(network.read(&server).map_or(0, |bytes| bytes.len()), SeqCst);
        }
    });
    // Frames out of order would have drawn duplicate acknowledgements, and so a fast retransmit.
    assert_eq!(link.peer.stats().retransmissions, 0);
}
