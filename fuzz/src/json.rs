//! The JSON decoder never panics, accepts only JSON, and reads it as `serde_json` does.
#![no_main]

include!("proof_modules.rs");
mod decode;

libfuzzer_sys::fuzz_target!(|record: &[u8]| {
    decode::verify(record);
    decode::agrees_with(record, serde_json::from_slice(record).ok());
    if record.starts_with(b"{") && decode::event_data(record).is_ok() {
        // Unlike a `Value`, this takes unpaired surrogates and numbers of any size.
        serde_json::from_slice::<serde::de::IgnoredAny>(record).unwrap();
    }
});
