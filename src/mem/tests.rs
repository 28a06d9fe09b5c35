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
