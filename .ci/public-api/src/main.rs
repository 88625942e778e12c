//! Prints one line for each public item in a rustdoc JSON file.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: list-public-api RUSTDOC_JSON")?;
    // Auto traits stay in: losing `Send` breaks users.
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    print!("{api}");
    Ok(())
}
