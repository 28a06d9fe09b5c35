//! The memory checker.
