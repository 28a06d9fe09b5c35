//! What a launch counts, and the metrics made of it.
