mod cli;

/// It is faster than the system's allocator for the many small parts of JSON, and can be told to give memory back.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The allocator sets addresses aside in steps of this size. Its own step is 1 GiB, which would use up a `ulimit`.
const RESERVED_KIB: std::ffi::c_long = 64 << 10;
/// It gives memory back in pieces this small. Its own size is a huge page, of which few are ever wholly free.
const LEAST_RETURNED_KIB: std::ffi::c_long = 64;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, RESERVED_KIB);
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_min_size, LEAST_RETURNED_KIB);
    cli::run()
}
