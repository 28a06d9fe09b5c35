//! Dynamic parallelism.
