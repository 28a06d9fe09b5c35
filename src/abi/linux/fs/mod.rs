//! Files: those of the host, those that the simulator makes up, and the names and descriptors that lead to them.

mod claims;
mod confined;
mod deleted_sources;
mod descriptors;
mod diversions;
mod epoll;
mod file;
mod mapped;
mod namespace;
mod notifier;
mod procfs;
mod sandbox;
mod status;
mod sysfs;
mod times;
mod usage;
mod walk;

use std::io;

pub use confined::CONFINED_HOME;
pub use deleted_sources::{DeletedSources, Source};
pub use descriptors::Descriptors;
pub use diversions::{Diversions, SHARED_MEMORY};
pub use epoll::{Epoll, Watch};
pub use file::{Entry, HostFile, Object, OpenFile, PollContext, Stream};
pub use mapped::MappedFiles;
pub use namespace::{HostPath, Namespace, Node};
use nix::errno::Errno;
pub use notifier::Notifier;
pub use procfs::maps;
pub use sandbox::{FileObserver, Sandbox};
pub use status::Status;
pub use times::{FileTimes, NewTime};
pub use usage::Use;

/// The guest's error for one of the host's.
pub fn errno_of(error: io::Error) -> Errno {
    let otherwise = if error.kind() == io::ErrorKind::OutOfMemory { Errno::ENOMEM } else { Errno::EINVAL };
    error.raw_os_error().map_or(otherwise, Errno::from_raw)
}
