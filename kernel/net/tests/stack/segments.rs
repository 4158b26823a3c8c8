//! Exactly which segments the stack sends, to a peer that is played by hand.

use smoltcp::wire::{
    TcpControl::{Fin, None as Plain, Rst, Syn},
    TcpTimestampRepr,
};

use crate::support::{script::Script, *};

const NOTHING: [&str; 0] = [];

#[test]
fn a_request_on_its_own_connection_takes_three_segments() {
    let (mut script, socket) = Script::connected();
    assert_eq!(script.data(1, 1, b"GET"), NOTHING);
    assert_eq!(script.host.read(socket, 100).unwrap(), b"GET");
    assert_eq!(script.host.flush_need(), FlushNeed::None);
    script.host.write(socket, b"head").unwrap();
    script.host.write(socket, b"body").unwrap();
    script.host.close(socket);
    assert_eq!(script.output(), ["FIN 1+8 ack 4"]);
    assert_eq!(script.send(Fin, 4, Some(10), b""), ["10 ack 5"]);
    let stats = script.host.stats();
    assert_eq!((stats.sockets, stats.connections, stats.time_wait), (1, 0, 1));
}

#[test]
fn a_request_on_a_kept_connection_takes_one_segment() {
    let (mut script, socket) = Script::connected();
    for round in 0..100 {
        assert_eq!(script.data(1 + 3 * round, 1 + 5 * round, b"GET"), NOTHING);
        script.host.read(socket, 100).unwrap();
        assert_eq!(script.wait(if round == 0 { 3 * MS } else { 30 * MS }), NOTHING);
        assert_eq!(script.write(socket, 5), [format!("{}+5 ack {}", 1 + 5 * round, 4 + 3 * round)]);
    }
}

#[test]
fn an_ack_waits_only_for_a_program_that_answers() {
    let (mut script, _) = Script::connected();
    assert_eq!(script.data(1, 1, b"a"), NOTHING);
    assert_eq!(script.wait(9 * MS), ["1 ack 2"]);
    assert_eq!(script.data(2, 1, b"b"), ["1 ack 3"]);
}

#[test]
fn frames_are_counted_with_their_headers() {
    const HEADERS: u64 = 14 + 20 + 20;
    let (mut script, socket) = Script::connected();
    let before = script.host.stats();
    script.data(1, 1, b"GET");
    script.write(socket, 5);
    let after = script.host.stats();
    assert_eq!(
        [after.received.frames - before.received.frames, after.sent.frames - before.sent.frames],
        [1, 1]
    );
    assert_eq!(after.received.bytes - before.received.bytes, HEADERS + 3);
    assert_eq!(after.sent.bytes - before.sent.bytes, HEADERS + 5);
}

#[test]
fn speaking_first_is_no_answer() {
    let (mut script, socket) = Script::connected();
    assert_eq!(script.write(socket, 5), ["1+5 ack 1"]);
    assert_eq!(script.data(1, 6, b"head"), NOTHING);
    assert_eq!(script.wait(9 * MS), ["6 ack 5"]);
}

#[test]
fn every_second_full_segment_is_acknowledged() {
    let (mut script, _) = Script::connected();
    assert_eq!(script.data(1, 1, &[0; 1000]), NOTHING);
    assert_eq!(script.data(1001, 1, &[0; 1000]), ["1 ack 2001"]);
}

#[test]
fn nagle_holds_a_second_short_segment_until_an_ack_or_no_delay() {
    let (mut script, socket) = Script::connected();
    assert_eq!(script.write(socket, 1500), ["1+1000 ack 1", "1001+500 ack 1"]);
    assert_eq!(script.write(socket, 10), NOTHING);
    assert_eq!(script.ack(1, 1501), ["1501+10 ack 1"]);
    assert_eq!(script.write(socket, 10), NOTHING);
    script.host.set_option(socket, SocketOption::NoDelay, 1).unwrap();
    assert_eq!(script.output(), ["1511+10 ack 1"]);
    assert_eq!(script.write(socket, 1), ["1521+1 ack 1"]);
}

#[test]
fn a_cork_holds_a_short_segment_until_it_is_pulled_or_200_ms_pass() {
    let (mut script, socket) = Script::connected();
    script.host.set_option(socket, SocketOption::Cork, 1).unwrap();
    assert_eq!(script.write(socket, 1200), ["1+1000 ack 1"]);
    assert_eq!(script.ack(1, 1001), NOTHING);
    assert_eq!(script.wait(190 * MS), NOTHING);
    assert_eq!(script.wait(20 * MS), ["1001+200 ack 1"]);
    assert_eq!(script.write(socket, 5), NOTHING);
    script.host.set_option(socket, SocketOption::Cork, 0).unwrap();
    assert_eq!(script.output(), ["1201+5 ack 1"]);
}

#[test]
fn msg_more_holds_data_for_the_next_write() {
    let (mut script, socket) = Script::connected();
    script.host.send(socket, 4, None, MessageFlags::MORE, |_, _| Ok(())).unwrap();
    assert_eq!(script.output(), NOTHING);
    assert_eq!(script.write(socket, 4), ["1+8 ack 1"]);
}

#[test]
fn slow_start_begins_at_ten_segments_and_doubles() {
    let (mut script, socket) = Script::connected();
    assert_eq!(script.write(socket, 100_000).len(), 10);
    assert_eq!(script.ack(1, 10_001).len(), 20);
    assert_eq!(script.ack(1, 30_001).len(), 40);
}

#[test]
fn sack_repeats_only_the_holes_and_cuts_the_window_by_three_tenths() {
    let (mut script, socket) = Script::connected();
    script.write(socket, 10_000);
    assert_eq!(script.sack(1, &[(1001, 2001)]), NOTHING);
    assert_eq!(script.sack(1, &[(3001, 9001), (1001, 2001)]), ["1+1000 ack 1", "2001+1000 ack 1"]);
    assert_eq!(script.sack(2001, &[(3001, 10_001)]), NOTHING);
    assert_eq!(script.ack(1, 10_001), NOTHING);
    assert_eq!(script.write(socket, 20_000).len(), 7);
}

#[test]
fn without_sack_three_duplicates_or_a_partial_ack_repeat_a_segment() {
    let (mut script, socket) = Script { has_sack: false, ..Script::listening() }.connect();
    script.write(socket, 10_000);
    assert_eq!([script.ack(1, 1), script.ack(1, 1)].concat(), NOTHING);
    assert_eq!(script.ack(1, 1), ["1+1000 ack 1"]);
    assert_eq!(script.ack(1, 4001), ["4001+1000 ack 1"]);
}

#[test]
fn gaps_are_reported_latest_first_and_overlaps_are_read_once() {
    let (mut script, socket) = Script::connected();
    assert_eq!(script.data(3, 1, b"cd"), ["1 ack 1 3..5"]);
    assert_eq!(script.send(Fin, 7, Some(1), b"gh"), ["1 ack 1 7..9 3..5"]);
    assert_eq!(script.data(4, 1, b"defg"), ["1 ack 1 3..9"]);
    assert_eq!(script.host.read(socket, 100), Err(Error::WouldBlock));
    assert_eq!(script.data(1, 1, b"abc"), ["1 ack 10"]);
    assert_eq!(script.host.read(socket, 100).unwrap(), b"abcdefgh");
    assert_eq!(script.host.read(socket, 100).unwrap(), b"");
}

#[test]
fn a_full_buffer_shuts_the_window_and_a_read_opens_it() {
    let mut script = Script::listening();
    script.host.set_option(script.listener, SocketOption::ReceiveBuffer, 1500).unwrap();
    let (mut script, socket) = script.connect();
    assert_eq!(script.data(1, 1, &[0; 3500]), ["1 ack 3001"]);
    assert_eq!(frames::tcp_of(&script.frames[0]).window_len, 0);
    script.host.read(socket, 10).unwrap();
    assert_eq!(script.output(), NOTHING);
    script.host.read(socket, 1990).unwrap();
    assert_eq!(script.output(), ["1 ack 3001"]);
    assert_eq!(frames::tcp_of(&script.frames[0]).window_len, 2000);
}

#[test]
fn inexact_resets_syns_and_acks_are_challenged() {
    let (mut script, socket) = Script::connected();
    assert_eq!(script.send(Rst, 100, None, b""), ["1 ack 1"]);
    assert_eq!(script.send(Rst, 100, None, b""), NOTHING);
    for (control, ack, data) in
        [(Syn, None, &b""[..]), (Plain, Some(500), b"x"), (Plain, Some(1 << 31), b"x")]
    {
        script.wait(SECOND);
        assert_eq!(script.send(control, 1, ack, data), ["1 ack 1"]);
    }
    script.wait(SECOND);
    assert_eq!(script.send(Rst, 1 << 20, None, b""), NOTHING);
    assert_eq!(script.host.read(socket, 1), Err(Error::WouldBlock));
    assert_eq!(script.send(Rst, 1, None, b""), NOTHING);
    assert_eq!(script.host.read(socket, 1), Err(Error::ConnectionReset));
}

#[test]
fn an_old_timestamp_is_refused() {
    let mut script = Script::listening();
    for (control, seq, ack, data, time) in [
        (Syn, 0, None, &b""[..], 100),
        (Plain, 1, Some(1), b"a", 101),
        (Plain, 2, Some(1), b"b", 99),
        (Plain, 2, Some(1), b"c", 102),
    ] {
        let mut segment = script.segment(control, seq, ack, data);
        segment.timestamp = Some(TcpTimestampRepr::new(time, 0));
        script.play(&segment);
    }
    let (socket, _) = script.host.accept(script.listener).unwrap();
    assert_eq!(script.host.read(socket, 10).unwrap(), b"ac");
}

#[test]
fn a_repeated_syn_is_answered_again_and_a_wrong_ack_is_reset() {
    let mut script = Script::listening();
    assert_eq!(script.ack(1, 77), ["RST 77"]);
    script.send(Syn, 0, None, b"");
    let first = script.host_first;
    assert_eq!(script.send(Syn, 0, None, b""), ["SYN 0 ack 1"]);
    assert_eq!(script.host_first, first);
    assert_eq!(script.ack(1, 2), ["RST 2"]);
    assert_eq!(script.host.accept(script.listener), Err(Error::WouldBlock));
    script.host.close(script.listener);
    assert_eq!(script.output(), ["RST 1 ack 1"]);
    script.host.assert_holds_nothing();
}

#[test]
fn a_reply_leaves_before_the_reset_for_unread_data() {
    let (mut script, socket) = Script::connected();
    script.data(1, 1, b"unread");
    script.host.write(socket, b"400").unwrap();
    script.host.close(socket);
    assert_eq!(script.output(), ["1+3 ack 7", "RST 4 ack 7"]);
}

#[test]
fn time_wait_answers_a_repeated_fin_and_gives_way_to_a_newer_syn() {
    let (mut script, socket) = Script::connected();
    script.host.close(socket);
    script.output();
    assert_eq!(script.send(Fin, 1, Some(2), b""), ["2 ack 2"]);
    assert_eq!(script.send(Fin, 1, Some(2), b""), ["2 ack 2"]);
    assert_eq!(script.send(Syn, 0, None, b""), ["2 ack 2"]);
    let old_first = script.host_first;
    assert_eq!(script.send(Syn, 1000, None, b""), ["SYN 0 ack 1001"]);
    assert!(script.host_first.wrapping_sub(old_first) as i32 > 2);
    assert_eq!(script.host.stats().time_wait, 0);
}

#[test]
fn icmp_lowers_the_segment_size_only_for_a_segment_in_flight() {
    let (mut script, socket) = Script::connected();
    script.write(socket, 1000);
    let quoted = script.frames[0][14..42].to_vec();
    let mut wrong = quoted.clone();
    wrong[24] ^= 0x40;
    script.inject(frames::icmp(3, 4, 640, &wrong));
    assert_eq!(script.output(), NOTHING);
    script.inject(frames::icmp(3, 4, 640, &quoted));
    assert_eq!(script.output(), ["1+600 ack 1", "601+400 ack 1"]);
}

#[test]
fn first_sequence_numbers_depend_on_the_seed_and_the_flow() {
    let first = |seed, port| {
        let mut script = Script::listening();
        let addressing = Addressing::Static(script.host.ipv4().unwrap());
        script.host = Stack::new(config(BUDGET, seed, addressing), Some(Nic::new(2)));
        script.host.listen_on(80, 1);
        let mut syn = script.segment(Syn, 0, None, b"");
        syn.src_port = port;
        assert_eq!([script.play(&syn), script.output()].concat(), ["SYN 0 ack 1"]);
        script.host_first
    };
    assert!(first(1, 1).abs_diff(first(2, 1)) > 1 << 16 && first(1, 1).abs_diff(first(1, 2)) > 1 << 16);
}

#[test]
fn both_ends_may_open_at_once() {
    let mut net = Net::new();
    let (client, server) = (net.client.tcp(), net.server.tcp());
    net.client.bind(client, at(1, 1000)).unwrap();
    net.server.bind(server, at(2, 2000)).unwrap();
    assert_eq!(net.client.connect(client, at(2, 2000)), Err(Error::InProgress));
    assert_eq!(net.server.connect(server, at(1, 1000)), Err(Error::InProgress));
    net.run_for(20 * MS);
    net.client.write(client, b"hello").unwrap();
    net.run_for(20 * MS);
    assert_eq!(net.server.read(server, 10).unwrap(), b"hello");
}
