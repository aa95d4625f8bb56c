//! Lets a caller stop long work, as on Ctrl-C.

use std::fmt;
use std::sync::Arc;

use crate::{Error, Result};

/// A question that long work asks between its steps, from any of its threads: should it stop?
///
/// If so, it fails with [`Error::Interrupted`], and leaves every table as it was.
#[derive(Clone)]
pub struct Interrupt(Arc<dyn Fn() -> bool + Send + Sync>);

impl Interrupt {
    /// `is_due` is called often, so it must be quick.
    pub fn new(is_due: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(is_due))
    }

    /// Whether to stop.
    pub fn is_due(&self) -> bool {
        self.0()
    }

    /// Fails if there is an `interrupt`, and it is due.
    pub fn check(interrupt: Option<&Self>) -> Result<()> {
        if interrupt.is_some_and(Self::is_due) { Err(Error::Interrupted) } else { Ok(()) }
    }
}

impl fmt::Debug for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Interrupt")
    }
}
