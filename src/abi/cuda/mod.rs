//! The host side of the CUDA driver and runtime.
