//! The driver's run-time linker. It gathers relocatable code, and has the toolchain make one cubin of it.

use super::image::{cubin_of, read_file, write_log};
use super::prelude::*;
use crate::abi::cuda::protocol::LinkInput;
use crate::abi::cuda::{Linkage, Object, memory};
use crate::gpu::kepler::cubin::{Cubin, MAX_IMAGE_BYTES};

/// A link that is under way.
pub struct Link {
    objects: Vec<Object>,
    /// The guest's buffer for the reason of a failure, and its size.
    log: (Address, u32),
    /// The address and size of the guest memory that holds the result.
    shown: Option<(u64, u64)>,
}

pub fn create(session: &mut Session, link: Out<Handle<Link>>, log: Address, log_capacity: u32) -> Result<()> {
    write_log(session, log, log_capacity)?;
    let made = Link { objects: Vec::new(), log: (log, log_capacity), shown: None };
    let handle = session.process.links.add(&mut session.process.numbers, made);
    link.set(session, handle)
}

pub fn add(
    session: &mut Session,
    link: Handle<Link>,
    kind: LinkInput,
    data: Address,
    bytes: u64,
    path: Text,
) -> Result<()> {
    session.process.links.get(link)?;
    require(bytes <= MAX_IMAGE_BYTES)?;
    let contents = if path.0 == 0 { session.bytes(data.0, bytes)?.to_vec() } else { read_file(session, path)? };
    let object = match kind {
        LinkInput::Object => Ok(Object::Host(contents)),
        LinkInput::Library => Ok(Object::Archive(contents)),
        _ => cubin_of(session, &contents, Linkage::Relocatable).map(Object::Cubin),
    };
    let object = object.or_else(|error| fail(session, link, error))?;
    session.process.links[link].objects.push(object);
    Ok(())
}

pub fn complete(session: &mut Session, link: Handle<Link>, image: Out<Address>, bytes: Maybe<u64>) -> Result<()> {
    let objects = &session.process.links.get(link)?.objects;
    let linked = match &objects[..] {
        [Object::Cubin(cubin)] if Cubin::parse(cubin).is_ok_and(|it| !it.is_relocatable()) => Ok(cubin.clone()),
        _ => session.shared.compiler.link(objects, session.width()),
    };
    let cubin = linked.map_err(|why| refuse(session, &why)).or_else(|error| fail(session, link, error))?;

    withdraw(session, link);
    let length = cubin.len() as u64;
    let Address(start) = session.map_buffer(length)?;
    session.process.links[link].shown = Some((start, length));
    session.bytes_mut(start, length)?.copy_from_slice(&cubin);
    image.set(session, Address(start))?;
    bytes.set(session, length)
}

/// Puts the reason for `error` in a link's log, where it stays when later calls succeed.
fn fail<T>(session: &mut Session, link: Handle<Link>, error: Error) -> Result<T> {
    let (log, capacity) = session.process.links[link].log;
    write_log(session, log, capacity).and(Err(error))
}

/// Links a relocatable cubin that a program loads by itself, as NVIDIA's driver does. Any other is returned as it is.
pub fn finished(session: &mut Session, cubin: Vec<u8>) -> Result<Vec<u8>> {
    if !Cubin::starts_relocatable(&cubin) || !Cubin::parse(&cubin).is_ok_and(|parsed| parsed.needs_linker()) {
        return Ok(cubin);
    }
    session.shared.compiler.link(&[Object::Cubin(cubin)], session.width()).map_err(|why| refuse(session, &why))
}

fn refuse(session: &mut Session, why: &str) -> Error {
    session.fail_with_warning(Error::InvalidSource, format!("cannot link GPU code: {why}"))
}

pub fn destroy(session: &mut Session, link: Handle<Link>) -> Result<()> {
    session.process.links.get(link)?;
    withdraw(session, link);
    session.process.links.remove(link).map(drop)
}

fn withdraw(session: &mut Session, link: Handle<Link>) {
    if let Some((start, bytes)) = session.process.links[link].shown.take() {
        memory::unmap_on_host(session.space, start..start + bytes);
    }
}
