//! The crossbar's ports at each SMX. Those at the other side are the slices' own bandwidth.

use std::collections::VecDeque;

use super::port::{Port, Span};
use super::request::{Answer, Packet, Reply, Request};
use crate::config::Config;

pub struct Crossbar {
    pub links: Vec<Link>,
    request_sector: Span,
    reply_sector: Span,
    reply_header: Span,
}

/// One SMX's connection. Its queues are bounded by the SMX's credits, `lsu.max_requests`.
#[derive(Default)]
pub struct Link {
    /// Requests that have not crossed yet. They cross in order, so the agenda need only name their SMX.
    pub requests: VecDeque<Request>,
    /// How many of the oldest of them the agenda knows, and how many of those have booked the port.
    pub planned: usize,
    pub entered: usize,
    /// Replies that the SMX has yet to collect, by cycle.
    pub replies: VecDeque<Reply>,
    outward: Port,
    inward: Port,
    last_reply: u64,
}

impl Link {
    /// The request that has now crossed.
    #[inline]
    pub fn take_oldest(&mut self) -> Request {
        (self.planned, self.entered) = (self.planned - 1, self.entered - 1);
        self.requests.pop_front().expect("a request is sent before it arrives")
    }
}

impl Crossbar {
    pub fn new(config: &Config) -> Self {
        let crossbar = &config.crossbar;
        Self {
            links: (0..config.gpu.sm_count).map(|_| Link::default()).collect(),
            request_sector: Span::of_sector(crossbar.request_bandwidth),
            reply_sector: Span::of_sector(crossbar.reply_bandwidth),
            reply_header: Span::of_cycles(f64::from(crossbar.reply_header) / crossbar.reply_bandwidth),
        }
    }

    /// When a request that would arrive at `cycle` does, behind its SMX's earlier ones.
    #[inline]
    pub fn carry_request(&mut self, packet: &Packet, cycle: u64) -> u64 {
        let span = self.request_sector.times(packet.request.sectors_out().max(1));
        let link = &mut self.links[usize::from(packet.smx)];
        link.entered += 1;
        link.outward.book(cycle, span)
    }

    /// Delivers a reply that would arrive at `cycle` if it were one sector on an idle port.
    #[inline]
    pub fn carry_reply(&mut self, answer: Answer, cycle: u64) {
        let link = &mut self.links[usize::from(answer.smx)];
        let arrival = match u32::from(answer.sectors) {
            // An acknowledgement rides on the credit wires, and takes nothing from the data port.
            0 => cycle,
            sectors => {
                let start = link.inward.book(cycle, self.reply_header.plus(self.reply_sector.times(sectors)));
                start + self.reply_sector.times(sectors - 1).whole_cycles()
            }
        };
        link.last_reply = link.last_reply.max(arrival);
        link.replies.push_back(Reply { cycle: link.last_reply, token: answer.token });
    }
}
