//! Classifies `object_store`'s errors, and converts them to messages that keep S3's error code.

use std::error::Error;
use std::io::{self, ErrorKind};

use object_store::RetryError;
use object_store::client::HttpError;

/// Why a request failed, as far as that decides whether to retry it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FailureKind {
    /// The server responded that it is overloaded or has an internal error.
    Server,
    /// No complete response arrived.
    Transport,
    /// A retry would fail in the same way.
    Permanent,
}

pub(super) fn classify_error(error: &object_store::Error) -> FailureKind {
    match find_cause::<RetryError>(error).and_then(RetryError::status).map(u16::from) {
        Some(408 | 429 | 500 | 502..) => FailureKind::Server,
        None if find_cause::<HttpError>(error).is_some() => FailureKind::Transport,
        _ => FailureKind::Permanent,
    }
}

pub(super) fn convert_error(error: object_store::Error) -> io::Error {
    use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
    const CREDENTIALS_HINT: &str =
        "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN and the bucket's policy";
    let code = get_response_field(&error, "Code");
    let is_denied = matches!(error, PermissionDenied { .. } | Unauthenticated { .. })
        || matches!(code, Some("ExpiredToken" | "InvalidToken" | "TokenRefreshRequired"));
    let cause = describe_cause(&error);
    match error {
        NotFound { .. } if code != Some("NoSuchBucket") => ErrorKind::NotFound.into(),
        _ if is_denied => io::Error::new(
            ErrorKind::PermissionDenied,
            format!("S3 refused: {cause}. {CREDENTIALS_HINT}"),
        ),
        _ => io::Error::other(format!(
            "S3 failed: {cause}. Check the server, the bucket, AWS_ENDPOINT_URL, AWS_REGION and the keys"
        )),
    }
}

/// Returns the response's status, error code and message, or else the innermost cause.
pub(super) fn describe_cause(error: &object_store::Error) -> String {
    let description = match find_cause::<RetryError>(error).and_then(RetryError::status) {
        Some(status) => {
            let fields = ["Code", "Message"].map(|name| get_response_field(error, name));
            fields.iter().flatten().fold(status.to_string(), |text, field| text + ": " + field)
        }
        None => iterate_causes(error).last().map(ToString::to_string).unwrap_or_default(),
    };
    description.trim_end_matches([':', ' ', '.']).to_owned()
}

/// Returns the text of the element `name` in the XML body of an error response.
fn get_response_field<'a>(error: &'a object_store::Error, name: &str) -> Option<&'a str> {
    let (_, rest) = find_cause::<RetryError>(error)?.body()?.split_once(&format!("<{name}>"))?;
    Some(rest.split_once('<')?.0.trim())
}

fn find_cause<T: Error + 'static>(error: &object_store::Error) -> Option<&T> {
    iterate_causes(error).find_map(|cause| cause.downcast_ref())
}

fn iterate_causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(error as &dyn Error), |&cause| cause.source())
}
