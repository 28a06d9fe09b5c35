//! Packing a cubin into a fat binary, which clang embeds but only NVIDIA's `fatbinary` would make.

use crate::mem::Width;

const MAGIC: u32 = 0xba55_ed50;
const HEADER_BYTES: u16 = 16;
const ENTRY_HEADER_BYTES: u32 = 64;
const KIND_CUBIN: u16 = 2;
const FLAG_64_BIT: u64 = 0x1;
const FLAGS_LINUX: u64 = 0x14;

/// A fat binary whose one entry is the sm_35 `cubin`, uncompressed.
pub fn pack(cubin: &[u8], width: Width) -> Vec<u8> {
    let payload_bytes = cubin.len().next_multiple_of(8) as u64;
    let flags = FLAGS_LINUX | if width == Width::Bits64 { FLAG_64_BIT } else { 0 };
    let fields: [&[u8]; 16] = [
        &MAGIC.to_le_bytes(),
        &1_u16.to_le_bytes(), // version
        &HEADER_BYTES.to_le_bytes(),
        &(u64::from(ENTRY_HEADER_BYTES) + payload_bytes).to_le_bytes(),
        &KIND_CUBIN.to_le_bytes(),
        &0x0101_u16.to_le_bytes(), // version of the entry
        &ENTRY_HEADER_BYTES.to_le_bytes(),
        &payload_bytes.to_le_bytes(),
        &[0; 8],       // no compressed length, no compiler options
        &[7, 0, 1, 0], // the cubin's format is 1.7
        &35_u32.to_le_bytes(),
        &[0; 8], // no file name
        &flags.to_le_bytes(),
        &[0; 16], // no decompressed length
        cubin,
        &[0; 8][..payload_bytes as usize - cubin.len()],
    ];
    fields.concat()
}
