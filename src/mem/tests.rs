use super::*;

const READ: Permissions = Permissions::CPU_READ;
const WRITE: Permissions = Permissions::CPU_WRITE;

fn two_pages() -> AddressSpace {
    let mut space = AddressSpace::new(Width::Bits64, 1 << 33).unwrap();
    space.map(0x1000..0x3000, Permissions::CPU_READ_WRITE, Purpose::Anonymous).unwrap();
    space
}

#[test]
fn an_access_that_runs_off_a_mapping_names_the_first_refused_byte_and_changes_nothing() {
    let mut space = two_pages();
    space.store(0x1ffe, 0x1122_3344_u32, WRITE).unwrap();
    assert_eq!(space.load(0x2000, READ), Ok(0x1122_u16));
    assert_eq!(space.store(0x2ffe, u32::MAX, WRITE), Err(Fault { address: 0x3000, needed: WRITE }));
    assert_eq!(space.load(0x2ffe, READ), Ok(0_u16));
    assert_eq!(space.bytes(0x1000, u64::MAX, READ).unwrap_err().address, 0x3000);
    assert_eq!(space.load::<u64>(u64::MAX - 2, READ).unwrap_err().address, u64::MAX - 2);
}

#[test]
fn the_gpu_has_permissions_of_its_own() {
    let mut space = two_pages();
    assert!(space.load::<u8>(0x1000, Permissions::GPU_READ).is_err());
    space.protect(0x1000..0x2000, Permissions::GPU_READ_WRITE, Permissions::GPU_READ).unwrap();
    assert_eq!(space.permissions(0x1000), Permissions::MAPPED | Permissions::CPU_READ_WRITE | Permissions::GPU_READ);
}

#[test]
fn a_page_that_is_mapped_again_is_zero() {
    let mut space = two_pages();
    space.store(0x1ffc, u64::MAX, WRITE).unwrap();
    space.map(0x2000..0x3000, READ, Purpose::Heap).unwrap();
    assert_eq!(space.load(0x1ffc, READ), Ok(u64::from(u32::MAX)));
}

#[test]
fn a_write_to_translated_code_is_reported_once() {
    let mut space = two_pages();
    space.mark_translated(0x2010);
    space.store(0x1000, 1_u8, WRITE).unwrap();
    assert!(!space.has_stale_code());
    space.store(0x2000, 1_u8, WRITE).unwrap();
    space.store(0x2001, 1_u8, WRITE).unwrap();
    assert_eq!(space.take_stale_code(), [0x2000]);
}

#[test]
fn nothing_is_placed_in_the_windows() {
    let mut space = two_pages();
    assert_eq!(space.map(LOCAL_WINDOW, READ, Purpose::Anonymous), Err(MapError::Reserved));
    assert_eq!(space.find_free(0..1 << 32, 32 << 20, PAGE_SIZE), Some(SHARED_WINDOW.start - (32 << 20)));
    assert_eq!(space.free_ranges(0x800..0x4000).collect::<Vec<_>>(), [0x3000..0x4000, 0x800..0x1000]);
}

fn scratch_file(bytes: &[u8]) -> std::fs::File {
    let mut file = tempfile::tempfile().unwrap();
    std::io::Write::write_all(&mut file, bytes).unwrap();
    file
}

#[test]
fn a_fork_copies_private_pages_and_shares_shared_ones() {
    let mut parent = two_pages();
    parent.map_file(0x8000..0x9000, READ | WRITE, (&scratch_file(b"a"), "f"), 0, Sharing::Shared).unwrap();
    parent.store(0x2000, 7_u8, WRITE).unwrap();
    let mut child = AddressSpace::new(Width::Bits64, parent.inherited_end()).unwrap();
    parent.fork(&mut child).unwrap();
    parent.store(0x2000, 8_u8, WRITE).unwrap();
    parent.store(0x8000, b'b', WRITE).unwrap();
    assert_eq!((child.load(0x2000, READ), child.load(0x8000, READ)), (Ok(7_u8), Ok(b'b')));
}

#[test]
fn pages_past_the_end_of_a_file_grant_nothing() {
    let (mut space, file) = (two_pages(), scratch_file(b"a"));
    space.map_file(0x8000..0xa000, READ, (&file, "f"), 0, Sharing::Shared).unwrap();
    for (len, readable) in [(1, [true, false]), (0x1001, [true, true]), (0, [false, false])] {
        file.set_len(len).unwrap();
        space.refit_files().unwrap();
        assert_eq!([0x8000, 0x9000].map(|address| space.load::<u8>(address, READ).is_ok()), readable);
    }
}

#[test]
fn a_relocated_region_keeps_its_bytes_and_frees_its_old_place() {
    let mut space = two_pages();
    space.store(0x2004, 7_u8, WRITE).unwrap();
    space.relocate(0x1000..0x3000, 0x8000..0xc000).unwrap();
    assert_eq!((space.load(0x9004, READ), space.load(0xbfff, READ)), (Ok(7_u8), Ok(0_u8)));
    assert!(space.region_at(0x1000).is_none());
}
