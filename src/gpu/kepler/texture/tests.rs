use super::surface::{Clamped, surface_address};
use super::*;

#[test]
fn narrow_channels_are_extended_or_scaled() {
    let format = |kind, channel_bytes| Format { kind, channels: 2, channel_bytes };
    let (raw, scaled) = (Sampler::default(), Sampler { normalized_values: true, ..Sampler::default() });
    let floats = |texel: Texel| texel.map(f32::from_bits);
    assert_eq!(format(ChannelKind::Signed, 1).decode(&[0xfe, 5], &raw), [-2i32 as u32, 5, 0, 1]);
    assert_eq!(floats(format(ChannelKind::Signed, 1).decode(&[0x80, 127], &scaled)), [-1.0, 1.0, 0.0, 1.0]);
    assert_eq!(floats(format(ChannelKind::Unsigned, 1).decode(&[51, 255], &scaled)), [0.2, 1.0, 0.0, 1.0]);
    assert_eq!(floats(format(ChannelKind::Float, 2).decode(&[0, 0xc1, 0, 0x38], &raw)), [-2.5, 0.5, 0.0, 1.0]);
}

#[test]
fn a_surface_descriptor_addresses_a_row_major_image() {
    let format = Format { kind: ChannelKind::Float, channels: 1, channel_bytes: 4 };
    let image = Image { address: 0x7_0000_0200, format, width: 100, height: 9, depth: 1, pitch: 512 };
    let [base, _, x_limit, pitch, y_limit, ..]: [u32; 8] = bytemuck::cast(image.surface_descriptor());
    let locate = |x, y| {
        let (x, y) = (Clamped::new(x, x_limit, 4), Clamped::new(y, y_limit, 1));
        let block = base + (y.0 & 0xffff) * pitch + (x.0 & 0xffff);
        (surface_address(x.byte_in_block(), block) - image.address, x.was_outside() || y.was_outside())
    };
    assert_eq!(locate(396, 8), (8 * 512 + 396, false));
    assert_eq!(locate(400, 3), (3 * 512 + 396, true));
    assert_eq!(locate(-4, 9), (8 * 512, true));
}
