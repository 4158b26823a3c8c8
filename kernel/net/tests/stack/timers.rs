//! What happens when the peer is silent.

use smoltcp::wire::TcpControl::{Fin, Syn};

use crate::support::{script::Script, *};

#[test]
fn an_idle_connection_has_no_timer() {
    let (mut script, socket) = Script::connected();
    script.data(1, 1, b"GET");
    script.write(socket, 5);
    script.ack(4, 6);
    assert!(script.wait(2 * SECOND).is_empty());
    assert_eq!(script.host.next_deadline(), None);
}

#[test]
fn retransmission_backs_off_and_then_times_out() {
    let (mut script, socket) = Script::connected();
    script.write(socket, 3000);
    for interval in [200, 400, 800, 1600] {
        assert!(script.wait((interval - 30) * MS).is_empty());
        assert_eq!(script.wait(35 * MS), ["1+1000 ack 1"]);
    }
    assert_eq!(script.wait(1000 * SECOND).len(), 11);
    assert_eq!(script.host.events(), [Event { socket, ready: Ready::all() }]);
    assert_eq!(script.host.write(socket, b"x"), Err(Error::TimedOut));
    assert_eq!(script.host.stats().buffer_bytes, 0);
}

#[test]
fn the_back_off_lasts_until_a_segment_that_was_sent_once_is_acknowledged() {
    let (mut script, socket) = Script::connected();
    script.write(socket, 1);
    assert_eq!(script.wait(700 * MS), ["1+1 ack 1", "1+1 ack 1"]);
    script.ack(1, 2);
    script.write(socket, 1);
    assert!(script.wait(770 * MS).is_empty());
    assert_eq!(script.wait(50 * MS), ["2+1 ack 1"]);
    script.ack(1, 3);
    script.write(socket, 1);
    script.ack(1, 4);
    script.write(socket, 1);
    assert_eq!(script.wait(220 * MS), ["4+1 ack 1"]);
}

#[test]
fn a_path_that_becomes_slower_than_the_timeout_is_measured_again() {
    let mut net = Net::new();
    let (client, _) = net.connect();
    (net.up.delay, net.down.delay) = (500 * MS, 500 * MS);
    for _ in 0..10 {
        net.client.write(client, b"x").unwrap();
        net.run_for(3 * SECOND);
    }
    assert!(net.client.stats().retransmissions <= 3, "{:?}", net.client.stats());
}

#[test]
fn the_user_timeout_ends_the_wait_sooner() {
    let (mut script, socket) = Script::connected();
    script.host.set_option(socket, SocketOption::UserTimeoutMilliseconds, 5000).unwrap();
    script.write(socket, 1);
    script.wait(4990 * MS);
    assert_eq!(script.host.read(socket, 1), Err(Error::WouldBlock));
    script.wait(20 * MS);
    assert_eq!(script.host.read(socket, 1), Err(Error::TimedOut));
}

#[test]
fn a_shut_window_is_probed_for_as_long_as_the_peer_answers() {
    let (mut script, socket) = Script { window: 0, ..Script::listening() }.connect();
    assert!(script.write(socket, 10).is_empty());
    for _ in 0..40 {
        let probes = script.wait(121 * SECOND);
        assert!(!probes.is_empty() && probes.iter().all(|probe| probe == "0 ack 1"));
        script.ack(1, 1);
    }
    script.window = 4;
    assert_eq!(script.ack(1, 1), ["1+4 ack 1"]);
}

#[test]
fn a_closed_socket_does_not_wait_for_ever_on_a_shut_window() {
    let (mut script, socket) = Script { window: 0, ..Script::listening() }.connect();
    script.write(socket, 10);
    script.host.close(socket);
    script.host.close(script.listener);
    for _ in 0..30 {
        script.ack(1, 1);
        script.wait(10 * SECOND);
    }
    script.host.assert_holds_nothing();
}

#[test]
fn keepalive_probes_an_idle_peer_and_drops_a_dead_one() {
    let (mut script, socket) = Script::connected();
    use SocketOption::*;
    for (option, value) in [(KeepAlive, 1), (KeepIdleSeconds, 15), (KeepIntervalSeconds, 5), (KeepCount, 2)] {
        script.host.set_option(socket, option, value).unwrap();
    }
    assert!(script.wait(14 * SECOND).is_empty());
    assert_eq!(script.wait(2 * SECOND), ["0 ack 1"]);
    script.ack(1, 1);
    assert!(script.wait(14 * SECOND).is_empty());
    assert_eq!(script.wait(12 * SECOND), ["0 ack 1", "0 ack 1", "RST 1 ack 1"]);
    assert_eq!(script.host.read(socket, 1), Err(unikiln_net::Error::TimedOut));
}

#[test]
fn a_half_open_connection_expires() {
    let mut script = Script::listening();
    script.send(Syn, 0, None, b"");
    assert_eq!(script.wait(64 * SECOND), ["SYN 0 ack 1"; 5]);
    assert_eq!(script.host.stats().sockets, 1);
}

#[test]
fn connect_times_out_after_seven_syns() {
    let mut script = Script::listening();
    let socket = script.host.dial(at(1, 80));
    assert_eq!(script.wait(126 * SECOND), ["SYN 0"; 7]);
    assert_eq!(script.host.connect(socket, at(1, 80)), Err(Error::Already));
    script.wait(2 * SECOND);
    assert_eq!(script.host.connect(socket, at(1, 80)), Err(Error::TimedOut));
}

#[test]
fn fin_wait_ends_after_a_minute_only_if_the_socket_is_closed() {
    let (mut script, socket) = Script::connected();
    script.host.shutdown(socket, Shutdown::Write).unwrap();
    script.output();
    script.ack(1, 2);
    script.wait(600 * SECOND);
    script.data(1, 2, b"late");
    assert_eq!(script.host.read(socket, 10).unwrap(), b"late");
    script.host.close(socket);
    script.wait(59 * SECOND);
    assert_eq!(script.host.stats().connections, 1);
    script.wait(2 * SECOND);
    assert_eq!(script.host.stats().connections, 0);
}

#[test]
fn time_wait_lasts_a_minute() {
    let (mut script, socket) = Script::connected();
    script.host.close(socket);
    script.output();
    script.send(Fin, 1, Some(2), b"");
    script.wait(59 * SECOND);
    assert_eq!(script.host.stats().time_wait, 1);
    script.wait(3 * SECOND);
    assert_eq!(script.host.stats().time_wait, 0);
}

#[test]
fn a_deferred_accept_waits_for_data_or_its_time() {
    for sends_data in [true, false] {
        let mut script = Script::listening();
        script.host.set_option(script.listener, SocketOption::DeferAcceptSeconds, 3).unwrap();
        script.send(Syn, 0, None, b"");
        script.ack(1, 1);
        script.wait(2 * SECOND);
        assert_eq!(script.host.accept(script.listener), Err(Error::WouldBlock));
        let _ = if sends_data { script.data(1, 1, b"x") } else { script.wait(2 * SECOND) };
        assert!(script.host.accept(script.listener).is_ok());
    }
}
