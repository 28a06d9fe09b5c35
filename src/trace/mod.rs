//! Recording and reading traces.
