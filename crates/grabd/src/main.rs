use std::process::ExitCode;

// A grab makes a handful of small allocations, often freed on another thread: mimalloc's best case.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    grabd::panics::install();
    grabd::cli::main()
}
