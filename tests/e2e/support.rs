//! Builds guests and runs them.
