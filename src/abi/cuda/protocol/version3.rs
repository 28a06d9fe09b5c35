//! The protocol that guest-lib speaks. A call's words are its arguments, and then the address of what describes the
//! calling function, or null. The result is a CUDA error.

use super::{Api, ApiFunction, DefaultStream, OUTPUT_WAITING, Protocol, Request, Response, Text};
use crate::abi::cuda::calls::context;
use crate::abi::cuda::error::Result;
use crate::abi::cuda::process::Process;
use crate::abi::cuda::session::Session;
use crate::observe::Kind;

pub struct Version3;

impl Protocol for Version3 {
    fn serve(&self, session: &mut Session, request: Request, arguments: &mut String) -> Result<i64> {
        let (entry, size) = (request.entry, (request.entry.size)(session.width()));
        let bytes = session.bytes(request.words, size)?.to_vec();
        let function = match session.read(request.words + size)? {
            0 => ApiFunction::default(),
            address if request.has_api_function => session.read(address)?,
            address => function_named(session, Text(address)),
        };
        (session.api, session.default_stream) = (function.api, function.default_stream);
        session.function = without_suffixes(session.peek_text(function.name).unwrap_or_default());
        let result = context::prepare(session, entry.needs).and_then(|()| (entry.serve)(session, &bytes));
        if session.observers.wants(Kind::Cuda) {
            *arguments = match (entry.describe)(session, &bytes) {
                text if session.function.is_empty() => text,
                text if text.is_empty() => entry.name.to_owned(),
                text => format!("{}: {text}", entry.name),
            };
        }
        result.map(|()| 0)
    }

    fn describe_success(&self, _: i64) -> String {
        "cudaSuccess".into()
    }

    fn respond(&self, result: Result<i64>, flushes: bool, process: &mut Process) -> Response {
        let output = if flushes && !process.output.is_empty() { OUTPUT_WAITING } else { 0 };
        Response { value: result.unwrap_or_else(|error| error as i64) | output, ..Response::default() }
    }
}

const PER_THREAD_SUFFIXES: [&str; 2] = ["_ptds", "_ptsz"];

/// What a bare name stands for, by the rules of docs/maintainers/guest-abi.md.
fn function_named(session: &Session, name: Text) -> ApiFunction {
    let text = session.peek_text(name).unwrap_or_default();
    let api = if text.starts_with("cu") && !text.starts_with("cuda") { Api::Driver } else { Api::Runtime };
    let is_per_thread = PER_THREAD_SUFFIXES.iter().any(|suffix| text.ends_with(suffix));
    ApiFunction {
        name,
        api,
        default_stream: if is_per_thread { DefaultStream::PerThread } else { DefaultStream::Legacy },
    }
}

/// A function's name as programs write it: `cuMemcpyHtoD` for `cuMemcpyHtoD_v2_ptds`.
fn without_suffixes(mut name: String) -> String {
    for suffix in PER_THREAD_SUFFIXES.into_iter().chain(["_v2", "_v3"]) {
        name.truncate(name.strip_suffix(suffix).unwrap_or(&name).len());
    }
    name
}
