//! Rebuilds the archives in `corpus/`: `cargo run --example corpus`.

mod archives;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for name in archives::build_archives(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus").as_ref())? {
        println!("wrote corpus/{name}");
    }
    Ok(())
}
