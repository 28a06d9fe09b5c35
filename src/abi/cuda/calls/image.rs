//! GPU code as programs hand it over: from a cubin, a fat binary or PTX, in a file or in memory, to machine code.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, io};

use super::prelude::*;
use crate::abi::cuda::Linkage;
use crate::files::{MAX_TEXT_MIB, read_at_most};
use crate::gpu::kepler::cubin::{self, CubinError, EntryKind, FatBinary, MAX_IMAGE_BYTES};
use crate::mem::Permissions;

/// Starts the structure that nvcc puts around a fat binary. Its second word points to the data.
const WRAPPER_MAGIC: u32 = 0x4662_43b1;
const MAX_PATH_BYTES: u64 = 4096;
const NEWEST_PTX_TARGET: u32 = 35;

pub fn refuse(session: &mut Session, error: CubinError) -> Error {
    let code = match error {
        CubinError::WrongArchitecture(_) => Error::NoKernelImageForDevice,
        CubinError::Undefined(_) => Error::SymbolNotFound,
        _ => Error::InvalidKernelImage,
    };
    session.fail_with_warning(code, format!("cannot load the program's GPU code: {error}"))
}

pub fn read_file(session: &mut Session, path: Text) -> Result<Vec<u8>> {
    let path = session.string(path, MAX_PATH_BYTES)?;
    let path = Path::new(OsStr::from_bytes(&path));
    let on_host = (session.locate)(path).unwrap_or_default();
    let read = read_regular(&on_host, MAX_IMAGE_BYTES >> 20);
    read.map_err(|error| session.because(Error::FileNotFound, format!("cannot read {}: {error}", path.display())))
}

/// Opening a pipe could block the whole simulator.
fn read_regular(path: &Path, most_mib: u64) -> io::Result<Vec<u8>> {
    match fs::metadata(path)?.is_file() {
        true => read_at_most(path, most_mib),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

/// Reads an image in the guest's memory, whose length only the image itself tells.
pub fn read_memory(session: &mut Session, Address(mut image): Address) -> Result<Vec<u8>> {
    if session.read::<u32>(image)? == WRAPPER_MAGIC {
        image = session.read(image + 8)?;
    }
    let read = |offset, bytes: usize| {
        session.space.bytes(image.checked_add(offset)?, bytes as u64, Permissions::CPU_READ).ok().map(Vec::from)
    };
    match cubin::image_length(read).map_err(|error| refuse(session, error))? {
        Some(length) => session.bytes(image, length).map_err(|_| Error::InvalidKernelImage).map(Vec::from),
        None => session.string(Text(image), MAX_IMAGE_BYTES),
    }
}

/// The machine code in a cubin, a fat binary or PTX.
pub fn cubin_of(session: &mut Session, bytes: &[u8], linkage: Linkage) -> Result<Vec<u8>> {
    let is_text = bytes.iter().take(4).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    let (kind, contents) = match bytes {
        [0x7f, b'E', b'L', b'F', ..] => (EntryKind::Cubin, bytes.to_vec()),
        _ if is_text => (EntryKind::Ptx, bytes.to_vec()),
        _ => best_entry(bytes).map_err(|error| refuse(session, error))?,
    };
    if kind == EntryKind::Ptx { compile(session, &contents, linkage) } else { Ok(contents) }
}

fn best_entry(bytes: &[u8]) -> std::result::Result<(EntryKind, Vec<u8>), CubinError> {
    let binary = FatBinary::parse(bytes)?;
    let other = || CubinError::WrongArchitecture(binary.entries.first().map_or(0, |entry| entry.sm));
    let entry = binary.best().ok_or_else(other)?;
    Ok((entry.kind, entry.contents()?))
}

fn compile(session: &mut Session, ptx: &[u8], linkage: Linkage) -> Result<Vec<u8>> {
    let ptx = ptx.split(|&byte| byte == 0).next().unwrap_or_default();
    match ptx_target(&String::from_utf8_lossy(ptx)) {
        None => {
            Err(session.fail_with_warning(Error::InvalidKernelImage, "an image is no cubin, fat binary or PTX".into()))
        }
        Some(sm) if sm > NEWEST_PTX_TARGET => Err(refuse(session, CubinError::WrongArchitecture(sm))),
        Some(_) => (session.shared.compiler.compile(ptx, linkage, session.width())).map_err(|complaint| {
            session.fail_with_warning(Error::InvalidPtx, format!("cannot compile PTX: {complaint}"))
        }),
    }
}

/// The 35 of `.target sm_35`.
fn ptx_target(ptx: &str) -> Option<u32> {
    let targets = ptx.lines().find_map(|line| line.trim_start().strip_prefix(".target"))?;
    let (_, number) = targets.split_once("sm_").or(targets.split_once("compute_"))?;
    number.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// If `source` names a temporary file that is gone, as CuPy's and PyCUDA's are, makes it name a copy, so that traces and
/// pages can show the text. Where only the emulated calls confine a guest, they get nothing but such copies.
pub fn keep_temporary_source(session: &Session, cubin: &[u8], source: &mut String) {
    let (path, compiler) = (Path::new(source), &session.shared.compiler);
    let is_gone = path.starts_with(std::env::temp_dir()) && path.extension() == Some("cu".as_ref()) && !path.exists();
    if is_gone || compiler.copies_every_source() {
        let text = (session.locate)(path).and_then(|file| read_regular(&file, MAX_TEXT_MIB).ok());
        let nowhere = || Path::new("/dev/null").join(path.file_name().unwrap_or_default());
        let copy = compiler.keep_source(cubin, path, text.as_deref());
        let copy = copy.or_else(|| compiler.copies_every_source().then(nowhere));
        copy.inspect(|copy| *source = copy.to_string_lossy().into_owned());
    }
}

/// Gives the guest the reason for the call's failure, or no text, if it has a buffer for that.
pub fn write_log(session: &mut Session, log: Address, capacity: u32) -> Result<()> {
    if log.0 == 0 || capacity == 0 {
        return Ok(());
    }
    session.write_text(log, capacity.into(), &session.reason.clone().unwrap_or_default())
}
