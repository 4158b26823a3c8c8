//! The same socket calls on Linux or on the stack, over loopback, with a log of every result.

use std::{fmt::Debug, net::SocketAddr, os::fd::OwnedFd, time::Duration};

use rustix::{
    event::{PollFd, PollFlags, Timespec},
    net::{self as linux, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, sockopt},
};

use super::*;

enum System {
    /// The pause lets each call's packets arrive.
    Linux {
        sockets: Vec<Option<OwnedFd>>,
        pause: Duration,
    },
    Stack {
        sockets: Vec<Socket>,
        host: Box<Host>,
    },
}

pub struct Sockets {
    system: System,
    log: Vec<String>,
}

/// Runs the scenario on both, and compares the logs. A busy machine may deliver loopback packets late, so Linux
/// gets longer pauses before a difference counts.
pub fn compare(scenario: impl Fn(&mut Sockets)) {
    if !namespace::enter() {
        return;
    }
    let log = |system| {
        let mut sockets = Sockets { system, log: Vec::new() };
        scenario(&mut sockets);
        sockets.log
    };
    let ours = log(System::Stack { sockets: Vec::new(), host: Box::new(loopback_host()) });
    let mut differences = Vec::new();
    for pause in [1, 10, 50].map(Duration::from_millis) {
        let linux = log(System::Linux { sockets: Vec::new(), pause });
        if linux == ours {
            return;
        }
        let pairs = linux.iter().zip(&ours).filter(|(linux, ours)| linux != ours);
        differences = pairs.map(|(linux, ours)| format!("Linux: {linux}\n ours: {ours}")).collect();
    }
    panic!("{}", differences.join("\n"));
}

impl Sockets {
    #[track_caller]
    fn call<T>(
        &mut self,
        socket: usize,
        linux: impl FnOnce(&OwnedFd) -> rustix::io::Result<T>,
        ours: impl FnOnce(&mut Host, Socket) -> Result<T>,
    ) -> std::result::Result<T, i32> {
        match &mut self.system {
            System::Linux { sockets, pause } => {
                std::thread::sleep(*pause);
                linux(sockets[socket].as_ref().unwrap()).map_err(|error| error.raw_os_error())
            }
            System::Stack { sockets, host } => {
                if host.flush_need() == FlushNeed::Now {
                    host.flush(0);
                }
                ours(host, sockets[socket]).map_err(Error::errno)
            }
        }
    }

    #[track_caller]
    pub fn note(&mut self, value: impl Debug) {
        self.log.push(format!("line {}: {value:?}", std::panic::Location::caller().line()));
    }

    pub fn open(&mut self, family: Family, protocol: Protocol) -> usize {
        match &mut self.system {
            System::Linux { sockets, .. } => {
                let family = if family == Family::Ipv4 { AddressFamily::INET } else { AddressFamily::INET6 };
                let kind = if protocol == Protocol::Tcp { SocketType::STREAM } else { SocketType::DGRAM };
                let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
                sockets.push(Some(linux::socket_with(family, kind, flags, None).unwrap()));
                sockets.len() - 1
            }
            System::Stack { sockets, host } => {
                sockets.push(host.open(family, protocol).unwrap());
                sockets.len() - 1
            }
        }
    }

    pub fn close(&mut self, socket: usize) {
        self.call(socket, |_| Ok(()), |_, _| Ok(())).unwrap();
        match &mut self.system {
            System::Linux { sockets, .. } => sockets[socket] = None,
            System::Stack { sockets, host } => host.close(sockets[socket]),
        }
    }

    #[track_caller]
    pub fn accept(&mut self, listener: usize) -> Option<usize> {
        let (mut descriptor, mut handle) = (None, None);
        let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
        let result = self.call(
            listener,
            |fd| linux::accept_with(fd, flags).map(|fd| descriptor = Some(fd)),
            |host, socket| host.accept(socket).map(|(socket, _)| handle = Some(socket)),
        );
        self.note(result);
        result.ok().map(|()| match &mut self.system {
            System::Linux { sockets, .. } => (sockets.len(), sockets.push(descriptor)).0,
            System::Stack { sockets, .. } => (sockets.len(), sockets.extend(handle)).0,
        })
    }

    pub fn address(&mut self, socket: usize) -> SocketAddr {
        self.call(socket, |fd| linux::getsockname(fd)?.try_into(), |host, socket| host.local_address(socket))
            .unwrap()
    }

    /// Logs the addresses without their ports, the readiness and the unread bytes.
    #[track_caller]
    pub fn status(&mut self, socket: usize) {
        let local = self.address(socket);
        let peer = self.call(
            socket,
            |fd| linux::getpeername(fd)?.unwrap().try_into(),
            |host, socket| host.peer_address(socket),
        );
        let poll = |fd: &OwnedFd| {
            let mut fds = [PollFd::new(fd, PollFlags::IN | PollFlags::OUT | PollFlags::RDHUP)];
            rustix::event::poll(&mut fds, Some(&Timespec::default()))?;
            Ok(Ready::from_bits_truncate(fds[0].revents().bits().into()))
        };
        let ready = self.call(socket, poll, |host, socket| Ok(host.readiness(socket)));
        let unread = self.call(
            socket,
            |fd| Ok(rustix::io::ioctl_fionread(fd)? as usize),
            |host, socket| host.unread_bytes(socket),
        );
        self.note((local.ip(), local.port() != 0, peer.map(|peer| peer.ip()), ready, unread));
    }

    #[track_caller]
    pub fn bind(&mut self, socket: usize, address: SocketAddr) {
        let result =
            self.call(socket, |fd| linux::bind(fd, &address), |host, socket| host.bind(socket, address));
        self.note(result);
    }

    #[track_caller]
    pub fn listen(&mut self, socket: usize, backlog: i32) {
        let result =
            self.call(socket, |fd| linux::listen(fd, backlog), |host, socket| host.listen(socket, backlog));
        self.note(result);
    }

    #[track_caller]
    pub fn connect(&mut self, socket: usize, address: SocketAddr) {
        let result = self.call(
            socket,
            |fd| linux::connect(fd, &address),
            |host, socket| host.connect(socket, address),
        );
        self.note(result);
    }

    #[track_caller]
    pub fn disconnect(&mut self, socket: usize) {
        let result = self.call(socket, |fd| linux::connect_unspec(fd), Host::disconnect);
        self.note(result);
    }

    #[track_caller]
    pub fn shutdown(&mut self, socket: usize, how: Shutdown) {
        let linux_how = [linux::Shutdown::Read, linux::Shutdown::Write, linux::Shutdown::Both][how as usize];
        let result =
            self.call(socket, |fd| linux::shutdown(fd, linux_how), |host, socket| host.shutdown(socket, how));
        self.note(result);
    }

    #[track_caller]
    pub fn send(&mut self, socket: usize, bytes: &[u8], to: Option<SocketAddr>) {
        let send = |fd: &OwnedFd| match to {
            Some(to) => linux::sendto(fd, bytes, SendFlags::NOSIGNAL, &to),
            None => linux::send(fd, bytes, SendFlags::NOSIGNAL),
        };
        let result = self.call(socket, send, |host, socket| host.write_to(socket, bytes, to));
        self.note(result);
    }

    #[track_caller]
    pub fn recv(&mut self, socket: usize, len: usize, flags: MessageFlags) {
        let recv = |fd: &OwnedFd| {
            let mut bytes = vec![0; len];
            let (len, _, from) =
                linux::recvfrom(fd, &mut bytes[..], RecvFlags::from_bits_retain(flags.bits()))?;
            Ok((bytes[..len].to_vec(), from.map(|from| SocketAddr::try_from(from).unwrap())))
        };
        let result = self.call(socket, recv, |host, socket| {
            host.read_with(socket, len, flags).map(|(bytes, received)| (bytes, received.from))
        });
        self.note(result.map(|(bytes, from)| (bytes, from.map(|from| from.ip()))));
    }

    #[track_caller]
    pub fn set(&mut self, socket: usize, option: SocketOption, value: i32) {
        let (is_on, seconds) = (value != 0, Duration::from_secs(value.unsigned_abs().into()));
        let set = |fd: &OwnedFd| match option {
            SocketOption::ReuseAddress => sockopt::set_socket_reuseaddr(fd, is_on),
            SocketOption::ReusePort => sockopt::set_socket_reuseport(fd, is_on),
            SocketOption::KeepAlive => sockopt::set_socket_keepalive(fd, is_on),
            SocketOption::Linger => sockopt::set_socket_linger(fd, (value >= 0).then_some(seconds)),
            SocketOption::SendBuffer => sockopt::set_socket_send_buffer_size(fd, value as usize),
            SocketOption::ReceiveBuffer => sockopt::set_socket_recv_buffer_size(fd, value as usize),
            SocketOption::TimeToLive => sockopt::set_ip_ttl(fd, value as u32),
            SocketOption::V6Only => sockopt::set_ipv6_v6only(fd, is_on),
            SocketOption::NoDelay => sockopt::set_tcp_nodelay(fd, is_on),
            SocketOption::Cork => sockopt::set_tcp_cork(fd, is_on),
            SocketOption::KeepIdleSeconds => sockopt::set_tcp_keepidle(fd, seconds),
            SocketOption::KeepIntervalSeconds => sockopt::set_tcp_keepintvl(fd, seconds),
            SocketOption::KeepCount => sockopt::set_tcp_keepcnt(fd, value as u32),
            SocketOption::UserTimeoutMilliseconds => sockopt::set_tcp_user_timeout(fd, value as u32),
            _ => unimplemented!("{option:?}"),
        };
        let result = self.call(socket, set, |host, socket| host.set_option(socket, option, value));
        self.note((option, value, result));
    }

    #[track_caller]
    pub fn get(&mut self, socket: usize, option: SocketOption) {
        let get = |fd: &OwnedFd| {
            Ok(match option {
                SocketOption::ReuseAddress => sockopt::socket_reuseaddr(fd)?.into(),
                SocketOption::ReusePort => sockopt::socket_reuseport(fd)?.into(),
                SocketOption::KeepAlive => sockopt::socket_keepalive(fd)?.into(),
                SocketOption::Linger => sockopt::socket_linger(fd)?.map_or(-1, |time| time.as_secs() as i32),
                SocketOption::SendBuffer => sockopt::socket_send_buffer_size(fd)? as i32,
                SocketOption::ReceiveBuffer => sockopt::socket_recv_buffer_size(fd)? as i32,
                SocketOption::TimeToLive => sockopt::ip_ttl(fd)? as i32,
                SocketOption::V6Only => sockopt::ipv6_v6only(fd)?.into(),
                SocketOption::NoDelay => sockopt::tcp_nodelay(fd)?.into(),
                SocketOption::Cork => sockopt::tcp_cork(fd)?.into(),
                SocketOption::KeepIdleSeconds => sockopt::tcp_keepidle(fd)?.as_secs() as i32,
                SocketOption::KeepIntervalSeconds => sockopt::tcp_keepintvl(fd)?.as_secs() as i32,
                SocketOption::KeepCount => sockopt::tcp_keepcnt(fd)? as i32,
                SocketOption::UserTimeoutMilliseconds => sockopt::tcp_user_timeout(fd)? as i32,
                SocketOption::Error => {
                    sockopt::socket_error(fd)?.err().map_or(0, |error| error.raw_os_error())
                }
                SocketOption::Type => sockopt::socket_type(fd)?.as_raw() as i32,
                SocketOption::Domain => sockopt::socket_domain(fd)?.as_raw().into(),
                SocketOption::Protocol => sockopt::socket_protocol(fd)?.unwrap().as_raw().get() as i32,
                SocketOption::IsListening => sockopt::socket_acceptconn(fd)?.into(),
                _ => unimplemented!("{option:?}"),
            })
        };
        let result = self.call(socket, get, |host, socket| host.option(socket, option));
        self.note((option, result));
    }
}
