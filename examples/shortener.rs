//! A link shortener gives one code to all spellings of a URL. It needs no feature of the crate.
//!
//! ```sh
//! cargo run --no-default-features --example shortener
//! ```

use std::collections::HashMap;

use canonry::Policy;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Our own URLs get the whole policy. Those of other sites get only the steps that are safe anywhere.
    let policy = Policy::from_toml(
        r#"
        site = { url = "https://www.example.com", aliases = ["example.com"] }
        path.trailing_slash = "add"
        "#,
    )?;
    let mut codes = HashMap::new();
    for link in [
        "http://example.com/pricing?utm_source=news",
        "https://www.example.com/pricing/",
        "https://Bücher.example/%7Eana/../caf%c3%a9",
        "https://xn--bcher-kva.example:443/café",
        "https://xn--bcher-kva.example/café/",
        "not a link",
    ] {
        match policy.normalize(link) {
            Ok(url) => {
                let next = codes.len();
                println!("/s/{}  {link}", codes.entry(url).or_insert(next));
            }
            Err(cause) => println!("none  {link}: {cause}"),
        }
    }
    Ok(())
}
