//! Cubins and fat binaries.
