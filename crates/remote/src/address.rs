//! A remote's URL, taken apart. No message repeats any of it, since it may hold a password.

use object_store::path::Path;
use perdure::{Error, ErrorKind, Result};
use url::{ParseError, Url};

pub struct Address {
    /// In its one spelling.
    pub url: String,
    /// `None` for a directory.
    pub bucket: Option<String>,
    pub prefix: Path,
}

const NO_PASSWORD: &str =
    "it takes no password or user, which come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";

fn invalid(why: &str) -> Error {
    let message = format!("a remote is s3://BUCKET/PREFIX or file:///DIRECTORY: {why}");
    Error::new(ErrorKind::InvalidInput, message)
}

fn is_bucket(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let url = Url::parse(text).map_err(|error| match error {
            ParseError::RelativeUrlWithoutBase => {
                invalid("this is a path; put file:// before a directory's full one")
            }
            _ if text.contains('@') => invalid(NO_PASSWORD),
            _ => invalid(&format!("this is no URL ({error})")),
        })?;
        let bucket = match (url.scheme(), url.host_str()) {
            _ if url.authority().contains('@') => Err(NO_PASSWORD),
            _ if text.contains(['?', '#']) => Err("it takes no `?` or `#`"),
            ("s3", _) if url.authority().contains(':') => {
                Err("a server and its port go in AWS_ENDPOINT_URL")
            }
            ("s3", Some(name)) if is_bucket(name) => Ok(Some(name.into())),
            ("s3", _) => Err("it needs a bucket, named with letters, digits, `.`, `-` and `_`"),
            ("file", None) => Ok(None),
            ("file", Some(_)) => {
                Err("give the directory's full path, so that there are three slashes")
            }
            ("http" | "https", _) => Err("a server's own URL goes in AWS_ENDPOINT_URL"),
            _ => Err("no other scheme is supported"),
        };
        let bucket = bucket.map_err(invalid)?;
        let prefix = Path::from_url_path(url.path()).map_err(|_| {
            invalid("its path must be UTF-8, with no empty step or control character")
        })?;
        Ok(Self { url: url.as_str().trim_end_matches('/').into(), bucket, prefix })
    }
}
