//! Values as bytes: integers are LEB128, and sequences start with their length.
//!
//! Reading gives `None` for bytes that no writer would produce, and a length cannot make it allocate without end.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::clock::SimTime;

/// A value with a place in the trace format.
pub trait Wire: Sized {
    fn put(&self, output: &mut Vec<u8>);
    fn take(input: &mut &[u8]) -> Option<Self>;
}

/// Reads a value of the type that the context asks for.
pub fn take<T: Wire>(input: &mut &[u8]) -> Option<T> {
    T::take(input)
}

/// The bytes of one value.
pub fn to_bytes(value: &impl Wire) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.put(&mut bytes);
    bytes
}

/// Stores the named fields of a structure in this order. Any other field is read back as its default.
macro_rules! wire_struct {
    ($type:ty { $($field:ident),* } $(skip $($skipped:ident),*)?) => {
        impl Wire for $type {
            fn put(&self, output: &mut Vec<u8>) {
                $(self.$field.put(output);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Wire::take(input)?,)* $($($skipped: Default::default(),)*)? })
            }
        }
    };
}

/// Stores each variant of an enumeration as the byte given for it.
macro_rules! wire_enum {
    ($type:ty { $($variant:ident = $code:literal),* }) => {
        impl Wire for $type {
            fn put(&self, output: &mut Vec<u8>) {
                output.push(match self { $(Self::$variant => $code,)* });
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                match u8::take(input)? {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

pub(super) use {wire_enum, wire_struct};

impl Wire for u8 {
    #[inline]
    fn put(&self, output: &mut Vec<u8>) {
        output.push(*self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().copied()
    }
}

macro_rules! wire_unsigned {
    ($($type:ty),*) => {$(
        impl Wire for $type {
            #[inline]
            fn put(&self, output: &mut Vec<u8>) {
                let mut rest = *self;
                while rest >= 0x80 {
                    output.push(rest as u8 | 0x80);
                    rest >>= 7;
                }
                output.push(rest as u8);
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                let mut value = 0;
                for shift in (0..Self::BITS).step_by(7) {
                    let byte = u8::take(input)?;
                    value |= Self::from(byte & 0x7f) << shift;
                    if byte < 0x80 {
                        return Some(value);
                    }
                }
                None
            }
        }
    )*};
}

wire_unsigned!(u16, u32, u64, u128);

/// Zigzag: small magnitudes of either sign are short.
impl Wire for i64 {
    #[inline]
    fn put(&self, output: &mut Vec<u8>) {
        zigzag(*self).put(output);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        u64::take(input).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }
}

fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

/// Writes what `put` would for each value. Lanes' differences are most of a trace, and their lengths are unpredictable,
/// so this has no branch for each byte.
#[inline]
pub fn put_signed_run(values: impl ExactSizeIterator<Item = i64>, output: &mut Vec<u8>) {
    const MORE: u64 = 0x8080_8080_8080_8080;
    const MOST_BYTES: usize = 10;
    let mut end = output.len();
    output.resize(end + MOST_BYTES * values.len() + size_of::<u64>(), 0);
    for mut value in values.map(zigzag) {
        while value >> 35 != 0 {
            output[end] = value as u8 | 0x80;
            (value, end) = (value >> 7, end + 1);
        }
        let last = (value | 1).ilog2() / 7;
        let groups = (0..5).fold(0, |bytes, group| bytes | (value >> (7 * group) & 0x7f) << (8 * group));
        output[end..][..size_of::<u64>()].copy_from_slice(&(groups | MORE & ((1 << (8 * last)) - 1)).to_le_bytes());
        end += last as usize + 1;
    }
    output.truncate(end);
}

impl Wire for bool {
    #[inline]
    fn put(&self, output: &mut Vec<u8>) {
        output.push(u8::from(*self));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        u8::take(input).map(|byte| byte != 0)
    }
}

impl Wire for SimTime {
    fn put(&self, output: &mut Vec<u8>) {
        self.picos().put(output);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        take(input).map(Self::from_picos)
    }
}

fn put_text(text: &str, output: &mut Vec<u8>) {
    (text.len() as u64).put(output);
    output.extend_from_slice(text.as_bytes());
}

impl Wire for String {
    fn put(&self, output: &mut Vec<u8>) {
        put_text(self, output);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let length = usize::try_from(u64::take(input)?).ok()?;
        String::from_utf8(input.split_off(..length)?.to_vec()).ok()
    }
}

impl Wire for Cow<'static, str> {
    fn put(&self, output: &mut Vec<u8>) {
        put_text(self, output);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        take(input).map(Cow::Owned)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, output: &mut Vec<u8>) {
        self.is_some().put(output);
        if let Some(value) = self {
            value.put(output);
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? { take(input).map(Some) } else { Some(None) }
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, output: &mut Vec<u8>) {
        (self.len() as u64).put(output);
        self.iter().for_each(|item| item.put(output));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..u64::take(input)?).map(|_| take(input)).collect()
    }
}

impl<K: Wire + Ord, V: Wire> Wire for BTreeMap<K, V> {
    fn put(&self, output: &mut Vec<u8>) {
        (self.len() as u64).put(output);
        for (key, value) in self {
            key.put(output);
            value.put(output);
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        take::<Vec<(K, V)>>(input).map(Self::from_iter)
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, output: &mut Vec<u8>) {
        self.0.put(output);
        self.1.put(output);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some((take(input)?, take(input)?))
    }
}

impl Wire for [u32; 3] {
    fn put(&self, output: &mut Vec<u8>) {
        self.iter().for_each(|extent| extent.put(output));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some([take(input)?, take(input)?, take(input)?])
    }
}
