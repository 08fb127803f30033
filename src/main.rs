//! The `shadowplan` command.

/// glibc's allocator hands each batch's buffers back to the kernel, and faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    shadowplan::cli::main()
}
