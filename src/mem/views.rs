//! What a loop over a warp's lanes needs of an [`AddressSpace`], in few enough words to stay in the host's registers.

use super::{AddressSpace, PAGE_SHIFT, Permissions};

/// What a 32-bit offset reaches. It is a constant, so that the compiler can see that any such offset lies inside.
const BLOCK_BYTES: usize = 1 << 32;

/// The permissions of the block at `base`, which is a page's address.
#[inline(always)]
fn block_table(table: &[u8], base: u64) -> Option<&[u8]> {
    table.get((base >> PAGE_SHIFT) as usize..)?.get(..BLOCK_BYTES >> PAGE_SHIFT)
}

impl AddressSpace {
    /// A view for many small reads that need `needed`.
    #[inline(always)]
    pub fn reader(&self, needed: Permissions) -> Reader<'_> {
        Reader { memory: &self.memory, table: &self.table, needed }
    }

    /// A view for many small writes to the 4 GiB from `base` on, as [`Reader::block`] is for reads.
    #[inline(always)]
    pub fn writer(&mut self, base: u64, needed: Permissions) -> Option<Writer<'_>> {
        let memory = self.memory.get_mut(base as usize..)?.get_mut(..BLOCK_BYTES)?;
        Some(Writer { memory, table: block_table(&self.table, base)?, needed })
    }
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    memory: &'a [u8],
    table: &'a [u8],
    needed: Permissions,
}

impl<'a> Reader<'a> {
    /// The `len` bytes at `address`, of which there may be at most a page.
    #[inline(always)]
    pub fn bytes(self, address: u64, len: usize) -> Option<&'a [u8]> {
        self.check(address.wrapping_add(len.saturating_sub(1) as u64))?;
        self.aligned_bytes(address, len)
    }

    /// The same for bytes that lie in one page.
    #[inline(always)]
    pub fn aligned_bytes(self, address: u64, len: usize) -> Option<&'a [u8]> {
        self.check(address)?;
        self.memory.get(address as usize..(address as usize).wrapping_add(len))
    }

    /// The 4 GiB from `base` on, which is a page's address.
    #[inline(always)]
    pub fn block(self, base: u64) -> Option<Self> {
        let memory = self.memory.get(base as usize..)?.get(..BLOCK_BYTES)?;
        Some(Self { memory, table: block_table(self.table, base)?, ..self })
    }

    #[inline(always)]
    fn check(self, address: u64) -> Option<()> {
        let granted = Permissions::from_bits_retain(*self.table.get((address >> PAGE_SHIFT) as usize)?);
        granted.contains(self.needed).then_some(())
    }
}

pub struct Writer<'a> {
    memory: &'a mut [u8],
    table: &'a [u8],
    needed: Permissions,
}

impl Writer<'_> {
    /// The `len` bytes at `offset`, which lie in one page. A page that holds translated code is refused too.
    #[inline(always)]
    pub fn aligned_bytes(&mut self, offset: u32, len: usize) -> Option<&mut [u8]> {
        let granted = Permissions::from_bits_retain(*self.table.get((offset >> PAGE_SHIFT) as usize)?);
        (granted & (self.needed | Permissions::TRANSLATED) == self.needed).then_some(())?;
        self.memory.get_mut(offset as usize..offset as usize + len)
    }
}
