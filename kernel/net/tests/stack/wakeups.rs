//! Events are edges, as epoll needs them; and a failing copy loses nothing.

use smoltcp::wire::TcpControl::Fin;

use crate::support::{script::Script, *};

#[test]
fn each_connection_and_each_arrival_gives_an_event() {
    let mut net = Net::new();
    let listener = net.server.listen_on(80, 8);
    let clients = [(); 2].map(|()| {
        let socket = net.client.dial(at(2, 80));
        net.run_for(10 * MS);
        assert_eq!(net.server.events(), [Event { socket: listener, ready: Ready::IN }]);
        assert_eq!(net.client.events(), [Event { socket, ready: Ready::OUT }]);
        socket
    });
    let (socket, _) = net.server.accept(listener).unwrap();
    for _ in 0..2 {
        net.client.write(clients[0], b"x").unwrap();
        net.client.write(clients[1], b"not yet accepted").unwrap();
        net.run_for(SECOND);
        assert_eq!(net.server.events(), [Event { socket, ready: Ready::IN }]);
        assert_eq!(net.client.events(), []);
    }
}

#[test]
fn writable_comes_once_and_only_after_a_full_buffer() {
    let (mut script, socket) = Script::connected();
    script.host.set_option(socket, SocketOption::SendBuffer, 3000).unwrap();
    assert_eq!(script.host.write(socket, &[0; 9000]), Ok(6000));
    assert_eq!(script.host.write(socket, &[0]), Err(Error::WouldBlock));
    script.output();
    script.ack(1, 1001);
    assert_eq!((script.host.events(), script.host.readiness(socket)), (vec![], Ready::empty()));
    script.ack(1, 3001);
    assert_eq!(script.host.events(), [Event { socket, ready: Ready::OUT }]);
    script.ack(1, 6001);
    assert_eq!(script.host.events(), []);
}

#[test]
fn a_lingering_socket_hears_when_its_fin_is_acknowledged() {
    let (mut script, socket) = Script::connected();
    script.host.set_option(socket, SocketOption::Linger, 5).unwrap();
    script.write(socket, 10);
    script.host.shutdown(socket, Shutdown::Write).unwrap();
    script.output();
    script.host.events();
    assert_eq!(script.host.unacknowledged_bytes(socket), Ok(11));
    script.ack(1, 12);
    assert_eq!(script.host.events(), [Event { socket, ready: Ready::OUT }]);
    assert_eq!(script.host.unacknowledged_bytes(socket), Ok(0));
}

#[test]
fn a_closed_handle_is_dead_even_when_its_slot_is_reused() {
    let (mut script, socket) = Script::connected();
    script.send(Fin, 1, Some(1), b"");
    script.host.close(socket);
    assert_eq!((script.host.events(), script.host.read(socket, 1)), (vec![], Err(Error::BadSocket)));
    assert_eq!(script.output(), ["FIN 1 ack 2"]);
    script.ack(2, 2);
    let successor = script.host.tcp();
    assert_eq!(successor.index(), socket.index());
    script.host.close(socket);
    assert_eq!(script.host.listen(successor, 1), Ok(()));
}

#[test]
fn a_fault_sends_and_consumes_only_what_was_copied() {
    let mut net = Net::new();
    let (client, server) = net.connect();
    let flags = MessageFlags::empty();
    let data = random_bytes(1, 50_000);
    assert_eq!(net.client.send(client, 10, None, flags, |_, _| Err(Fault)), Err(Error::Fault));
    assert_eq!(net.client.stats().buffer_bytes, 0);
    let copy = |offset, piece: &mut [u8]| {
        piece.copy_from_slice(data[..20_000].get(offset..offset + piece.len()).ok_or(Fault)?);
        Ok(())
    };
    let sent = net.client.send(client, data.len(), None, flags, copy).unwrap();
    assert!((1..=20_000).contains(&sent));
    net.run_for(SECOND);
    assert_eq!(net.server.recv(server, 10, flags, |_, _| Err(Fault)), Err(Error::Fault));
    let first_only = |offset, _: &[u8]| if offset == 0 { Ok(()) } else { Err(Fault) };
    let read = net.server.recv(server, sent, flags, first_only).unwrap().len;
    assert!((1..sent).contains(&read));
    assert_eq!(net.server.read(server, data.len()).unwrap(), data[read..sent]);
}
