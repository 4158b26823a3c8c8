//! Reno congestion control (RFC 5681), counting bytes (RFC 3465), from a window of ten segments (RFC 6928).

const MAX_WINDOW: u32 = 16 << 20;

pub struct Congestion {
    pub window: u32,
    pub threshold: u32,
    /// Bytes acknowledged towards the next step of congestion avoidance.
    credit: u32,
}

impl Congestion {
    pub fn new(mss: u32) -> Self {
        Self { window: 10 * mss, threshold: MAX_WINDOW, credit: 0 }
    }

    /// `flight` is what was outstanding before this acknowledgement.
    pub fn on_ack(&mut self, acked: u32, flight: u32, mss: u32) {
        // A window that is not being used has not been shown to be safe (RFC 7661).
        if flight < self.window / 2 || self.window >= MAX_WINDOW {
            return;
        }
        if self.window < self.threshold {
            self.window = (self.window + acked).min(self.threshold);
            return;
        }
        self.credit += acked;
        if self.credit >= self.window {
            self.credit -= self.window;
            self.window += mss;
        }
    }

    pub fn on_loss(&mut self, flight: u32, mss: u32) {
        self.threshold = (flight.min(self.window) / 2).max(2 * mss);
        (self.window, self.credit) = (self.threshold, 0);
    }

    pub fn restart(&mut self, mss: u32) {
        self.window = mss;
    }
}
