//! The process's one handler for SIGINT, SIGTERM and SIGHUP.

use std::sync::Once;

/// Calls `handler` on another thread for each of those signals. Only the first call has an effect.
///
/// A SIGHUP that the parent process ignores, as `nohup` does, stays ignored. Commands work without
/// a handler, so a failure to install one is not reported.
pub fn set_interrupt_handler(handler: fn()) {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // This changes nothing unless all three signals have their default action.
        if ctrlc::try_set_handler(handler).is_err() {
            #[cfg(unix)]
            handle_all_but_hangup(handler);
        }
    });
}

#[cfg(unix)]
fn handle_all_but_hangup(handler: fn()) {
    use signal_hook::consts::{SIGINT, SIGTERM};
    if let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) {
        std::thread::spawn(move || signals.forever().for_each(|_| handler()));
    }
}
