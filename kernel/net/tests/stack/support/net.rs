//! Two stacks and the link between them. Time jumps to the next frame or deadline, so a stack that forgets a
//! timer stops for good.

use super::{wire::*, *};

pub struct Net {
    pub now: u64,
    /// Host 1.
    pub client: Host,
    /// Host 2.
    pub server: Host,
    pub up: Wire,
    pub down: Wire,
}

impl Net {
    pub fn new() -> Self {
        Self::between(host(1), host(2), 0, Faults::default())
    }

    pub fn between(client: Host, server: Host, seed: u64, faults: Faults) -> Self {
        // The clock sets the first sequence numbers, so seeds vary where they wrap.
        Self {
            now: seed * 7_919 * MS,
            client,
            server,
            up: Wire::new(seed, faults),
            down: Wire::new(!seed, faults),
        }
    }

    /// Flushes, then runs whatever is next if that is no later than `limit`.
    pub fn step_until(&mut self, limit: u64) -> bool {
        for (host, wire) in [(&mut self.client, &mut self.up), (&mut self.server, &mut self.down)] {
            if host.flush_need() != FlushNeed::None {
                host.flush(self.now);
            }
            wire.put(self.now, host.nic().sent());
        }
        let deadlines = [
            self.client.next_deadline(),
            self.server.next_deadline(),
            self.up.deadline(),
            self.down.deadline(),
        ];
        let Some(next) = deadlines.into_iter().flatten().min().filter(|&next| next <= limit) else {
            return false;
        };
        self.now = self.now.max(next);
        for (host, wire) in [(&mut self.client, &mut self.down), (&mut self.server, &mut self.up)] {
            host.nic().arrived.extend(wire.take(self.now));
            while host.poll(self.now) {}
        }
        true
    }

    pub fn step(&mut self) -> bool {
        self.step_until(u64::MAX)
    }

    pub fn run_for(&mut self, duration: u64) {
        let limit = self.now + duration;
        while self.step_until(limit) {}
        self.now = limit;
    }

    /// The client's socket and the server's.
    pub fn connect(&mut self) -> (Socket, Socket) {
        let listener = self.server.listen_on(80, 1);
        let mut client = self.client.dial(at(2, 80));
        while self.server.readiness(listener).is_empty() {
            assert!(self.step());
            // On a lossy link all three ARP requests may go unanswered.
            if self.client.option(client, SocketOption::Error) == Ok(Error::HostUnreachable.errno()) {
                self.client.close(client);
                client = self.client.dial(at(2, 80));
            }
        }
        let (server, _) = self.server.accept(listener).unwrap();
        self.server.close(listener);
        (client, server)
    }

    pub fn assert_ends_clean(&mut self) {
        self.run_for(3600 * SECOND);
        self.client.assert_holds_nothing();
        self.server.assert_holds_nothing();
    }
}
