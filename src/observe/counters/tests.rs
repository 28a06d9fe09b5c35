//! Holds each metric to a value worked out by hand, and the documentation to the definitions.
