// The `proof` module and what it imports, at the paths that they have in the library.
#[path = "../../src/digest.rs"]
mod digest;
#[path = "../../src/document/mod.rs"]
mod document;
#[path = "../../src/pattern.rs"]
mod pattern;
#[path = "../../src/proof/mod.rs"]
mod proof;
#[path = "../../src/text.rs"]
mod text;
