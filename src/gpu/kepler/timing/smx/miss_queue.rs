//! The queue of requests to the L2. Each takes a credit, which comes back with its reply.
//!
//! Without a credit a request waits here, and the queue's port holds back every instruction that might add another.

use std::collections::VecDeque;

use super::ports::{Port, Ports};
use crate::gpu::kepler::timing::memory::Request;

pub struct MissQueue {
    pub port: Port,
    unused_credits: u32,
    /// When each of the other free credits came back, oldest first. Some may lie later in this quantum.
    returned_credits: VecDeque<u64>,
    /// Requests whose credit will come back in a later quantum.
    held: VecDeque<Request>,
    /// Requests leave in order.
    last_sent: u64,
}

impl MissQueue {
    pub fn new(credits: u32, port: Port) -> Self {
        Self { port, unused_credits: credits, returned_credits: VecDeque::new(), held: VecDeque::new(), last_sent: 0 }
    }

    /// Sends `request` at its cycle, or as soon after it as there is a credit.
    #[inline]
    pub fn push(&mut self, request: Request, ports: &mut Ports, sent: &mut Vec<Request>) {
        match self.take_credit() {
            Some(credit) => {
                if credit > request.cycle {
                    ports.close(self.port, credit);
                }
                self.send(request, credit, sent);
            }
            None => {
                self.held.push_back(request);
                ports.close(self.port, u64::MAX);
            }
        }
    }

    /// Takes back the credit of a reply that arrives at `cycle`.
    #[inline]
    pub fn return_credit(&mut self, cycle: u64, ports: &mut Ports, sent: &mut Vec<Request>) {
        let Some(request) = self.held.pop_front() else { return self.returned_credits.push_back(cycle) };
        self.send(request, cycle, sent);
        if self.held.is_empty() {
            ports.close(self.port, cycle);
        }
    }

    #[inline]
    fn take_credit(&mut self) -> Option<u64> {
        let Some(left) = self.unused_credits.checked_sub(1) else { return self.returned_credits.pop_front() };
        self.unused_credits = left;
        Some(0)
    }

    #[inline]
    fn send(&mut self, request: Request, credit: u64, sent: &mut Vec<Request>) {
        self.last_sent = self.last_sent.max(request.cycle).max(credit);
        sent.push(Request { cycle: self.last_sent, ..request });
    }
}
