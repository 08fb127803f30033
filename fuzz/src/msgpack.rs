//! The MessagePack decoder never panics, and reads a proof as `rmp-serde` does.
#![no_main]

include!("proof_modules.rs");
mod decode;

libfuzzer_sys::fuzz_target!(|record: &[u8]| {
    if matches!(record, [0x80..=0x8f | 0xde | 0xdf, ..]) {
        decode::verify(record);
        decode::agrees_with(record, rmp_serde::from_slice(record).ok());
    }
});
