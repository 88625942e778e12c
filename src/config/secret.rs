//! Tokens, which a table gives as `token` or in a `token_file`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::SHA256;

use super::text_file;
use crate::engine::policy::document::Document;

const MIN_TOKEN: usize = 16;

pub(super) fn remedy(table: &str) -> String {
    format!(
        "set one of `{table}.token` and `{table}.token_file`, to a value such as `openssl rand -hex 24` prints"
    )
}

/// Reads a table's token. If it is faulty, this adds the fault to `document` and returns `Err`.
pub(super) fn token(
    table: &str,
    (written, file): (&Option<String>, &Option<PathBuf>),
    folder: &Path,
    document: &mut Document<'_>,
) -> Result<Option<String>, ()> {
    let (key, token) = match (written, file) {
        (None, None) => return Ok(None),
        (Some(token), None) => ("token", Ok(token.clone())),
        (Some(_), Some(_)) => ("token_file", Err("`token` is set too".to_owned())),
        (None, Some(path)) => {
            let path = folder.join(path);
            (
                "token_file",
                text_file::read(&path)
                    .map_err(|cause| format!("cannot read {}: {cause}", path.display())),
            )
        }
    };
    let key = format!("{table}.{key}");
    let fault = match token.as_deref().map(str::trim) {
        Err(cause) => cause,
        Ok("") => "the token is empty",
        // A token is sent in a header, which limits the characters that it may have.
        Ok(token) if token.contains(char::is_control) => {
            "the token has a line break or a control character"
        }
        Ok(token) => {
            if token.len() < MIN_TOKEN {
                document.warn(&key, "a token this short can be guessed", remedy(table));
            }
            return Ok(Some(token.to_owned()));
        }
    };
    document.error(&key, fault, remedy(table));
    Err(())
}

/// SHA-256, in hexadecimal.
pub(crate) fn digest(secret: &str) -> String {
    let digest = aws_lc_rs::digest::digest(&SHA256, secret.as_bytes());
    hex(digest.as_ref())
}

/// A new token. `None` if the system has no randomness to give.
pub(crate) fn random_token() -> Option<String> {
    let mut bytes = [0; 24];
    aws_lc_rs::rand::fill(&mut bytes).ok()?;
    Some(hex(&bytes))
}

/// Writes a file that does not exist yet. Only its owner can read it, and no other process sees it
/// half written.
pub(crate) fn save_secret(path: &Path, secret: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new("")))?;
    file.write_all(secret)?;
    file.persist_noclobber(path).map(drop).map_err(|it| it.error)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
