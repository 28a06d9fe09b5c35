//! The SMXs' end of the crossbar.
//!
//! The memory system runs one quantum behind the SMXs, and at the same time as they do. A quantum is at most half of
//! the shortest round trip, so each reply is still known before the quantum in which it arrives.

use std::collections::VecDeque;

use super::memory::{MemorySystem, Reply, Request};
use crate::observe::EventBuffer;

/// What an SMX has sent in this quantum, and the replies that it has yet to take, in the order of their cycles.
#[derive(Default)]
pub struct Mailbox {
    pub requests: Vec<Request>,
    pub replies: VecDeque<Reply>,
}

pub struct Link {
    pub memory: MemorySystem,
    pub events: EventBuffer,
    /// Each SMX's requests of the last quantum.
    requests: Vec<Vec<Request>>,
    has_requests: bool,
}

impl Link {
    pub fn new(memory: MemorySystem, smxs: usize) -> Self {
        Self { memory, events: EventBuffer::default(), requests: vec![Vec::new(); smxs], has_requests: false }
    }

    /// Between quanta, takes an SMX's requests and gives it its replies.
    #[inline]
    pub fn exchange(&mut self, smx: usize, mailbox: &mut Mailbox) {
        if !mailbox.requests.is_empty() {
            std::mem::swap(&mut self.requests[smx], &mut mailbox.requests);
            self.has_requests = true;
        }
        let replies = self.memory.replies(smx);
        if !replies.is_empty() {
            mailbox.replies.append(replies);
        }
    }

    /// The start of the first quantum in which [`run`](Self::run) could have something to do, or `u64::MAX`.
    pub fn next_work(&self) -> u64 {
        if self.has_requests { 0 } else { self.memory.next_work().unwrap_or(u64::MAX) }
    }

    /// Works through all that the SMXs sent before `cycle`.
    pub fn run(&mut self, cycle: u64) {
        if std::mem::take(&mut self.has_requests) {
            for (smx, requests) in self.requests.iter_mut().enumerate() {
                requests.drain(..).for_each(|request| self.memory.send(smx, request));
            }
        }
        self.memory.advance(cycle, &mut self.events);
    }
}
