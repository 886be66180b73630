//! Framing, and compiled decoders and encoders between wire formats and JSON.
