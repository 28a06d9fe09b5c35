//! From the bytes of one texel to the four words that a fetch returns.

use super::{ChannelKind, Format, Sampler};
use crate::gpu::kepler::isa::widen_half;

/// Red, green, blue and alpha: the bits of floats, or integers.
pub type Texel = [u32; 4];

const ALPHA: usize = 3;

impl Format {
    /// Whether fetches return floats. Only those can be filtered.
    pub(super) fn yields_floats(self, sampler: &Sampler) -> bool {
        self.kind == ChannelKind::Float || sampler.normalized_values && self.channel_bytes < 4
    }

    /// Channels that the format lacks read as 0, but alpha as 1.
    pub(super) fn decode(self, bytes: &[u8], sampler: &Sampler) -> Texel {
        let floats = self.yields_floats(sampler);
        let mut texel = [0, 0, 0, if floats { 1f32.to_bits() } else { 1 }];
        let channels = texel.iter_mut().zip(bytes.chunks_exact(self.channel_bytes as usize));
        for (channel, (word, bytes)) in channels.enumerate() {
            let raw = bytes.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
            let unused_bits = 32 - 8 * self.channel_bytes;
            let (signed, most) = ((raw << unused_bits) as i32 >> unused_bits, u32::MAX >> unused_bits);
            *word = match self.kind {
                ChannelKind::Float if self.channel_bytes == 2 => widen_half(raw as u16).to_bits(),
                ChannelKind::Signed if floats => (signed as f32 / (most / 2) as f32).max(-1.0).to_bits(),
                ChannelKind::Signed => signed as u32,
                ChannelKind::Unsigned if floats => {
                    let fraction = raw as f32 / most as f32;
                    let is_srgb = sampler.srgb && self.channel_bytes == 1 && channel != ALPHA;
                    if is_srgb { linear_from_srgb(fraction) } else { fraction }.to_bits()
                }
                ChannelKind::Unsigned | ChannelKind::Float => raw,
            };
        }
        texel
    }
}

fn linear_from_srgb(value: f32) -> f32 {
    if value <= 0.04045 { value / 12.92 } else { libm::powf((value + 0.055) / 1.055, 2.4) }
}
