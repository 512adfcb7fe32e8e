mod cli;

/// It is faster than the system's allocator for the many small parts of JSON, and can be told to give memory back.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::run()
}
