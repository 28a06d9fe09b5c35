//! Scheduling control words: the first word of every 64 bytes of code holds a byte for each of the other seven.

/// The size of an instruction, and of a control word.
pub const INSTRUCTION_BYTES: u32 = 8;
/// The size of a control word with its seven instructions.
pub const GROUP_BYTES: u32 = 64;

const TAG_SHIFT: u32 = 58;
const TAG: u64 = 0b000010;

/// Whether a control word, and not an instruction, stands at this code address.
#[inline]
pub fn is_control_address(address: u32) -> bool {
    address.is_multiple_of(GROUP_BYTES)
}

/// The compiler's scheduling hint for one instruction. The timing model interprets it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Control(pub u8);

impl Control {
    /// The seven hints of a control word, or `None` if `word` is not one.
    pub fn unpack(word: u64) -> Option<[Control; 7]> {
        (word >> TAG_SHIFT == TAG && word & 3 == 0)
            .then(|| std::array::from_fn(|slot| Control((word >> (2 + 8 * slot)) as u8)))
    }

    /// The control word that holds these hints.
    #[cfg(test)]
    pub fn pack(hints: [Control; 7]) -> u64 {
        (0..7).fold(TAG << TAG_SHIFT, |word, slot| word | u64::from(hints[slot].0) << (2 + 8 * slot))
    }
}
