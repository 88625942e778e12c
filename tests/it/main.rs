//! Tests that drive the binary and the public API, one module per behaviour.
