//! Rules of the caches and the DRAM controllers.
