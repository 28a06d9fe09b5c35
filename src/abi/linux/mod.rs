//! The Linux kernel as a guest sees it.
