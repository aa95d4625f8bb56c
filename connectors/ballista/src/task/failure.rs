//! Carries a task's error message to the client, and marks I/O errors as retryable.
//!
//! Ballista embeds the error's `Debug` form in its own text, and escapes that again after the last
//! retry. The message is therefore delimited and percent-encoded.

use std::io;

use ballista_core::error::BallistaError;
use datafusion::error::DataFusionError;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use skipstone::storage;
use skipstone_datafusion::message;

/// It cannot occur in percent-encoded text.
const DELIMITER: &str = "%|";
/// The percent sign, and every ASCII character that `Debug` escapes.
const ENCODED_CHARACTERS: &AsciiSet = &CONTROLS.add(b'%').add(b'"').add(b'\'').add(b'\\');

/// Returns `error` with its message encoded, as the variant that gets the right retry policy.
pub(super) fn encode_failure(error: DataFusionError) -> DataFusionError {
    let Some(text) = get_message(&error) else { return error };
    let text = format!("{DELIMITER}{}{DELIMITER}", utf8_percent_encode(&text, ENCODED_CHARACTERS));
    match is_io_error(&error) {
        true => DataFusionError::IoError(io::Error::other(text)),
        false => DataFusionError::Execution(text),
    }
}

/// Returns `None` for Ballista's own errors, such as a failed fetch, which it must see unchanged.
fn get_message(error: &DataFusionError) -> Option<String> {
    match get_external_cause(error) {
        Some(BallistaError::DataFusionError(cause)) => get_message(cause),
        Some(BallistaError::ArrowError(cause)) => Some(cause.to_string()),
        Some(_) => None,
        None => Some(message(error)),
    }
}

/// Another attempt, perhaps on another executor, may succeed where a read or a spill has failed.
fn is_io_error(error: &DataFusionError) -> bool {
    use storage::Error::{Io, Spill};
    if let Some(BallistaError::DataFusionError(cause)) = get_external_cause(error) {
        return is_io_error(cause);
    }
    matches!(error.find_root(), DataFusionError::IoError(_))
        || matches!(
            get_external_cause(error),
            Some(skipstone::Error::Storage(Io { .. } | Spill { .. }))
        )
}

fn get_external_cause<T: std::error::Error + 'static>(error: &DataFusionError) -> Option<&T> {
    let DataFusionError::External(cause) = error.find_root() else { return None };
    cause.downcast_ref()
}

/// Returns the encoded message within a failed job's `text`, or else all of `text`.
pub(crate) fn explain_failure(text: &str) -> String {
    match text.split_once(DELIMITER).and_then(|(_, rest)| rest.split_once(DELIMITER)) {
        Some((encoded, _)) => {
            format!("on an executor: {}", percent_decode_str(encoded).decode_utf8_lossy())
        }
        None => format!("the cluster failed: {}", text.trim()),
    }
}
