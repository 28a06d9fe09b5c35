//! Stream capture: while it lasts, what is put in a stream becomes a node of a graph, and events become edges.

use super::context::Context;
use super::graph::{Graph, Node};
use super::prelude::*;
use super::stream::{self, Stream};
use super::task::Task;
use crate::abi::cuda::process::Process;
use crate::abi::cuda::protocol::{CaptureInfo, CaptureMode, CaptureStatus};
use crate::mem::PAGE_SIZE;

pub struct Capture {
    graph: Handle<Graph>,
    /// The stream in which it began. Others join it by waiting for its events.
    origin: Handle<Stream>,
    streams: Vec<Handle<Stream>>,
    thread: u32,
    mode: CaptureMode,
    is_spoiled: bool,
    /// The last nodes of its streams that have been destroyed.
    left_behind: Vec<Handle<Node>>,
}

/// A position in a capture: a stream's current one, or the one at which an event was recorded.
#[derive(Clone)]
pub struct Capturing {
    pub capture: Handle<Capture>,
    /// The nodes that the next captured node will depend on, in order.
    frontier: Vec<Handle<Node>>,
}

/// Invalidates a capture, and returns whether it is still in progress.
pub fn invalidate(process: &mut Process, capture: Handle<Capture>) -> bool {
    process.captures.get_mut(capture).map(|capture| capture.is_spoiled = true).is_ok()
}

/// Invalidates the capture that a stream is in, and returns `error`.
pub fn invalidate_for_stream(session: &mut Session, stream: Handle<Stream>, error: Error) -> Error {
    if let Some(Capturing { capture, .. }) = session.process.streams[stream].capturing {
        invalidate(session.process, capture);
    }
    error
}

/// Invalidates the captures for which `offends` is true, and fails with `error` if there are any.
fn invalidate_all(session: &mut Session, error: Error, offends: impl Fn(&Process, &Capture) -> bool) -> Result<()> {
    let process = &mut *session.process;
    let offended: Vec<_> =
        process.captures.iter().filter(|(_, it)| offends(process, it)).map(|(handle, _)| handle).collect();
    for &capture in &offended {
        invalidate(process, capture);
    }
    error.unless(offended.is_empty())
}

/// Whether the legacy stream of `context` would have to wait for a capture.
fn blocks_legacy(process: &Process, capture: &Capture, context: Handle<Context>) -> bool {
    capture
        .streams
        .iter()
        .map(|&it| &process.streams[it])
        .any(|stream| stream.context == context && stream.is_blocking())
}

/// Whether work for this stream is to be captured. It fails if the stream can take no work at all.
pub fn is_captured(session: &mut Session, stream: Handle<Stream>) -> Result<bool> {
    let stream = &session.process.streams[stream];
    if let Some(Capturing { capture, .. }) = stream.capturing {
        return Error::StreamCaptureInvalidated.unless(!session.process.captures[capture].is_spoiled).map(|()| true);
    }
    if stream.is_legacy() {
        let context = stream.context;
        invalidate_all(session, Error::StreamCaptureImplicit, |process, capture| {
            blocks_legacy(process, capture, context)
        })?;
    }
    Ok(false)
}

/// For calls that wait for a stream.
pub fn forbid_in_capture(session: &mut Session, stream: Handle<Stream>) -> Result<()> {
    if is_captured(session, stream)? {
        Err(invalidate_for_stream(session, stream, Error::StreamCaptureUnsupported))
    } else {
        Ok(())
    }
}

/// For calls that wait for the whole context.
pub fn forbid_in_any_capture(session: &mut Session) -> Result<()> {
    let context = session.current;
    invalidate_all(session, Error::StreamCaptureUnsupported, |process, capture| {
        process.streams[capture.origin].context == context
    })
}

/// For calls such as `cudaMalloc`, which a replay would not repeat. The capture mode decides which threads may not make
/// them.
pub fn forbid_unsafe_call(session: &mut Session) -> Result<()> {
    let (thread, mode) = (session.caller.thread, session.thread().capture_mode);
    invalidate_all(session, Error::StreamCaptureUnsupported, |_, capture| match (mode, capture.mode) {
        (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
        (CaptureMode::Global, CaptureMode::Global) => true,
        _ => capture.thread == thread,
    })
}

/// Makes a task the next node of a stream that is capturing.
pub fn add(session: &mut Session, stream: Handle<Stream>, task: Task) -> Result<()> {
    let process = &mut *session.process;
    let place = process.streams[stream].capturing.as_mut().ok_or(Error::IllegalState)?;
    let node =
        process.graphs.add_node(&mut process.numbers, process.captures[place.capture].graph, task, &place.frontier)?;
    place.frontier = vec![node];
    Ok(())
}

fn extend(frontier: &mut Vec<Handle<Node>>, more: Vec<Handle<Node>>) {
    frontier.extend(more);
    frontier.sort();
    frontier.dedup();
}

/// Makes a stream depend on a position in a capture. The stream then joins that capture.
pub fn join(session: &mut Session, handle: Handle<Stream>, place: Capturing) -> Result<()> {
    let Ok(capture) = session.process.captures.get_mut(place.capture) else {
        return Err(invalidate_for_stream(session, handle, Error::InvalidValue));
    };
    Error::StreamCaptureInvalidated.unless(!capture.is_spoiled)?;
    let stream = &mut session.process.streams[handle];
    let is_legacy = stream.is_legacy();
    match &mut stream.capturing {
        Some(own) if own.capture == place.capture => extend(&mut own.frontier, place.frontier),
        Some(_) => {
            capture.is_spoiled = true;
            return Err(invalidate_for_stream(session, handle, Error::StreamCaptureMerge));
        }
        None if is_legacy => {
            capture.is_spoiled = true;
            return Err(Error::StreamCaptureImplicit);
        }
        None => {
            capture.streams.push(handle);
            stream.capturing = Some(place);
        }
    }
    Ok(())
}

/// Ends a capture for all its streams.
fn end_for_all_streams(process: &mut Process, capture: Handle<Capture>) -> Result<Capture> {
    let capture = process.captures.remove(capture)?;
    capture.streams.iter().for_each(|&stream| process.streams[stream].capturing = None);
    Ok(capture)
}

/// Takes a stream that is being destroyed out of its capture.
pub fn leave(process: &mut Process, stream: Handle<Stream>) {
    let Some(Capturing { capture, frontier }) = process.streams[stream].capturing.clone() else { return };
    if process.captures[capture].origin != stream {
        process.captures[capture].left_behind.extend(frontier);
        process.captures[capture].streams.retain(|&member| member != stream);
    } else if let Ok(ended) = end_for_all_streams(process, capture) {
        process.graphs.remove(ended.graph);
    }
}

/// The same for all the streams of a context.
pub fn abandon(process: &mut Process, context: Handle<Context>) {
    let streams: Vec<_> =
        process.streams.iter().filter(|(_, it)| it.context == context).map(|(handle, _)| handle).collect();
    streams.into_iter().for_each(|stream| leave(process, stream));
}

/// Whether a capture is still building this graph.
pub fn is_building(process: &Process, graph: Handle<Graph>) -> bool {
    process.captures.iter().any(|(_, capture)| capture.graph == graph)
}

pub fn begin(session: &mut Session, stream: Handle<Stream>, mode: CaptureMode) -> Result<()> {
    let origin = stream::resolve(session, stream)?;
    let process = &mut *session.process;
    Error::StreamCaptureUnsupported.unless(!process.streams[origin].is_legacy())?;
    Error::IllegalState.unless(process.streams[origin].capturing.is_none())?;
    let (graph, thread) = (process.graphs.add(&mut process.numbers), session.caller.thread);
    let capture =
        Capture { graph, origin, streams: vec![origin], thread, mode, is_spoiled: false, left_behind: Vec::new() };
    let capture = process.captures.add(&mut process.numbers, capture);
    process.streams[origin].capturing = Some(Capturing { capture, frontier: Vec::new() });
    Ok(())
}

/// Whether no other stream ends in a node that nothing follows, unless the `origin` does too. Nodes that the program
/// has dropped from a stream's dependencies do not count.
fn is_joined(process: &Process, origin: &Capturing) -> bool {
    let (capture, leaves) =
        (&process.captures[origin.capture], process.graphs.leaves(process.captures[origin.capture].graph));
    let places = capture.streams.iter().filter_map(|&stream| process.streams[stream].capturing.as_ref());
    let mut last_nodes = places.flat_map(|place| &place.frontier).chain(&capture.left_behind);
    last_nodes.all(|node| origin.frontier.binary_search(node).is_ok() || !leaves.contains(node))
}

pub fn end(session: &mut Session, stream: Handle<Stream>, graph: Maybe<Handle<Graph>>) -> Result<()> {
    let stream = stream::resolve(session, stream)?;
    graph.set(session, Handle::NULL)?;
    let place = session.process.streams[stream].capturing.clone().ok_or(Error::IllegalState)?;
    let Capture { origin, thread, mode, .. } = session.process.captures[place.capture];
    if origin != stream {
        return Err(invalidate_for_stream(session, stream, Error::StreamCaptureUnmatched));
    }
    let is_joined = is_joined(session.process, &place);
    let capture = end_for_all_streams(session.process, place.capture)?;
    let graphs = &mut session.process.graphs;
    let outcome = (Error::StreamCaptureWrongThread
        .unless(mode == CaptureMode::Relaxed || thread == session.caller.thread))
    .and(Error::StreamCaptureInvalidated.unless(!capture.is_spoiled))
    .and(Error::StreamCaptureUnjoined.unless(is_joined));
    if outcome.is_err() {
        graphs.remove(capture.graph);
    }
    graph.set(session, outcome.map(|()| capture.graph)?)
}

pub fn describe(session: &mut Session, stream: Handle<Stream>, list_nodes: bool, info: Out<CaptureInfo>) -> Result<()> {
    let handle = stream::resolve(session, stream)?;
    let (process, stream) = (&*session.process, &session.process.streams[handle]);
    let is_blocked =
        stream.is_legacy() && process.captures.iter().any(|(_, it)| blocks_legacy(process, it, stream.context));
    Error::StreamCaptureImplicit.unless(!is_blocked)?;
    let Some(Capturing { capture, frontier }) = stream.capturing.clone() else {
        return info.set(session, CaptureInfo::default());
    };
    let Capture { graph, is_spoiled, .. } = process.captures[capture];
    let status = if is_spoiled { CaptureStatus::Invalidated } else { CaptureStatus::Active };
    let dependencies = if list_nodes { list(session, handle, &frontier)? } else { Address(0) };
    info.set(session, CaptureInfo { status, id: capture.word(), graph, dependencies, count: frontier.len() as u64 })
}

/// Puts `nodes` where the guest can read them until its next call on this stream.
fn list(session: &mut Session, stream: Handle<Stream>, nodes: &[Handle<Node>]) -> Result<Address> {
    let (listing, bytes) = (&session.process.streams[stream].listing, nodes.len() as u64 * session.width().bytes());
    if bytes > listing.end - listing.start {
        let bytes = (bytes * 2).next_multiple_of(PAGE_SIZE);
        let Address(start) = session.map_buffer(bytes)?;
        let stream = &mut session.process.streams[stream];
        stream.drop_listing(session.space);
        stream.listing = start..start + bytes;
    }
    let address = Address(session.process.streams[stream].listing.start);
    session.write_list(address, nodes).map(|()| address)
}

pub fn depend_on(
    session: &mut Session,
    stream: Handle<Stream>,
    nodes: Address,
    count: u64,
    replace: bool,
) -> Result<()> {
    let stream = stream::resolve(session, stream)?;
    let nodes = session.read_list(nodes, count)?;
    let process = &mut *session.process;
    let place = process.streams[stream].capturing.as_mut().ok_or(Error::IllegalState)?;
    process.graphs.check_members(process.captures[place.capture].graph, &nodes)?;
    if replace {
        place.frontier.clear();
    }
    extend(&mut place.frontier, nodes);
    Ok(())
}

pub fn exchange_mode(session: &mut Session, mode: Out<CaptureMode>) -> Result<()> {
    let wanted = mode.get(session)?;
    let previous = std::mem::replace(&mut session.thread().capture_mode, wanted);
    mode.set(session, previous)
}
