//! Everything behind the SMXs.
