//! One range of addresses stays out of the cache, such as an array that is streamed through once.

use std::ops::Range;

use super::{CacheBypass, CacheMiss};
use crate::config::Config;

pub struct AddressRange(Range<u64>);

impl AddressRange {
    pub fn new(config: &Config) -> Self {
        Self(config.l2.bypass_start..config.l2.bypass_end)
    }
}

impl CacheBypass for AddressRange {
    fn bypasses(&mut self, miss: &CacheMiss) -> bool {
        self.0.contains(&miss.address)
    }
}
