//! A query finishes with the right rows when a poll between an executor and its scheduler is lost.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use crate::servers::{Database, Servers, interrupt_after, lines};

/// A TCP proxy that closes a connection in place of forwarding the first chunk that holds `pattern`.
struct FaultyProxy {
    pattern: &'static [u8],
    has_failed: AtomicBool,
}

impl FaultyProxy {
    /// Starts forwarding to `server_address`, and returns the proxy's own address.
    fn start(self: Arc<Self>, server_address: String) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&server_address) else { return };
                for (source, target) in [(&client, &server), (&server, &client)] {
                    let (source, target) =
                        (source.try_clone().unwrap(), target.try_clone().unwrap());
                    let proxy = Arc::clone(&self);
                    thread::spawn(move || proxy.forward_bytes(source, target));
                }
            }
        });
        address
    }

    fn forward_bytes(&self, mut source: TcpStream, mut target: TcpStream) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 20];
        while let Ok(length @ 1..) = source.read(&mut buffer) {
            let chunk = &buffer[..length];
            let has_pattern = chunk.windows(self.pattern.len()).any(|part| part == self.pattern);
            if has_pattern && !self.has_failed.swap(true, SeqCst) {
                break;
            }
            target.write_all(chunk)?;
        }
        target.shutdown(Shutdown::Both)
    }
}

fn assert_query_survives_lost_message(pattern: &'static [u8]) {
    let (database, mut servers) = (Database::shop(), Servers::start(0, 3600));
    let proxy = Arc::new(FaultyProxy { pattern, has_failed: AtomicBool::new(false) });
    let proxy_address = Arc::clone(&proxy).start(servers.cluster.scheduler.clone());
    servers.add_executor(&proxy_address, &[]);
    // Without recovery the query never ends.
    let options = interrupt_after(120);
    let sql = "SELECT day, count(*), max(note) FROM events GROUP BY day";
    let actual = lines(database.start(&servers.cluster, sql, &options));
    assert_eq!(actual, Ok(database.local(sql).unwrap()));
    assert!(proxy.has_failed.load(SeqCst));
}

#[test]
fn tasks_of_lost_poll_response_are_rescheduled() {
    assert_query_survives_lost_message(b"\0skipstone ");
}

#[test]
fn tasks_of_lost_status_report_are_rescheduled() {
    assert_query_survives_lost_message(b"bytes_shuffled");
}
