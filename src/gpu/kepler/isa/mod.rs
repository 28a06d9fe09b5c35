//! The sm_35 instruction set.
