//! A token bucket whose tokens are nanoseconds.

/// The time at which it will be full again. So a new one is full.
#[derive(Clone, Copy, Default)]
pub struct Bucket(u64);

impl Bucket {
    /// Takes nothing if it holds less than `cost`.
    pub fn take(&mut self, cost: u64, capacity: u64, now: u64) -> bool {
        let full_at = self.0.max(now) + cost;
        let has_enough = full_at - now <= capacity;
        if has_enough {
            self.0 = full_at;
        }
        has_enough
    }
}
