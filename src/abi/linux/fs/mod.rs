//! Files: those of the host, those that the simulator makes up, and the names and descriptors that lead to them.

mod descriptors;
mod epoll;
mod file;
mod namespace;
mod procfs;
mod status;

use std::io;

pub use descriptors::Descriptors;
pub use epoll::{Epoll, Watch};
pub use file::{Entry, HostFile, Moment, Object, OpenFile, Stream};
pub use namespace::{HostPath, Namespace, Node};
use nix::errno::Errno;
pub use status::Status;

/// The guest's error for one of the host's.
pub fn errno_of(error: io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EINVAL, Errno::from_raw)
}
