//! The guest ABI: the table of calls, and how their arguments lie in the guest's words.
//! See docs/maintainers/guest-abi.md.

#[cfg(test)]
pub mod header;
mod records;
mod table;
pub mod version2;
mod version3;
mod words;

pub use records::*;
#[cfg(test)]
pub use table::CALLS;
pub use table::{Entry, Needs};
pub use words::{Address, Field, Maybe, Out, Text, Wide};

use super::Door;
use super::error::Result;
use super::process::{Output, Process};
use super::session::Session;

/// The version of the protocol that guest-lib announces.
pub const VERSION: u32 = 3;
/// Set in a result, beside the error, when kernels have printed something that the guest should now fetch.
pub const OUTPUT_WAITING: i64 = 1 << 16;
/// Set in a code when the word after the arguments points to an [`ApiFunction`], and not to a bare name.
pub const WITH_API_FUNCTION: u32 = 1 << 16;
/// What version 2 returns for any failure, and either version for a code that it does not know.
pub const REFUSED: i64 = -1;

/// All that differs between the versions of the protocol.
pub trait Protocol {
    /// Reads the arguments of a call and runs its handler. If calls are logged, it describes them in `arguments`.
    fn serve(&self, session: &mut Session, request: Request, arguments: &mut String) -> Result<i64>;

    /// How the log shows a call's success.
    fn describe_success(&self, value: i64) -> String;

    /// What the guest gets for a call that is over. `flushes` says that it is one that prints kernels' output.
    fn respond(&self, result: Result<i64>, flushes: bool, process: &mut Process) -> Response;
}

/// A call whose code is in the table.
#[derive(Clone, Copy)]
pub struct Request {
    pub entry: &'static Entry,
    /// The guest address of the arguments.
    pub words: u64,
    has_api_function: bool,
}

impl Request {
    pub fn new(code: u32, words: u64) -> Option<Self> {
        let entry = Entry::find(code & !WITH_API_FUNCTION)?;
        Some(Self { entry, words, has_api_function: code & WITH_API_FUNCTION != 0 })
    }

    /// The version that the call is in, if `process` makes it through `door`.
    pub fn protocol(self, process: &Process, door: Door) -> &'static dyn Protocol {
        if version2::has(self.entry.code) && !self.has_api_function && !process.announced.contains(&door) {
            &version2::Version2
        } else {
            &version3::Version3
        }
    }
}

#[derive(Default)]
pub struct Response {
    /// The raw result of the system call.
    pub value: i64,
    /// Whether `value` hides the cause of a failure, so that the user must be warned of it.
    pub needs_warning: bool,
    /// Kernels' output that the simulator must write on the guest's behalf.
    pub printed: Output,
}
