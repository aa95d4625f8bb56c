//! The demo's data: users, and a log of their events in time order. It is the same on every run.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use fastrand::Rng;
use jiff::SignedDuration;
use jiff::civil::date;

const NAMES: [&str; 8] = ["otter", "heron", "lynx", "finch", "newt", "ibex", "wren", "vole"];
const PLANS: [&str; 4] = ["free", "free", "free", "team"];
const ACTIONS: [&str; 8] = ["view", "view", "view", "view", "search", "search", "cart", "purchase"];
const COUNTRIES: [&str; 12] = [
    "Brazil", "Canada", "Chile", "France", "Germany", "Iceland", "India", "Japan", "Kenya",
    "Mexico", "Poland", "Vietnam",
];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.u32(..choices.len() as u32) as usize]
}

fn create(path: &str, header: &str) -> io::Result<BufWriter<File>> {
    let mut file = BufWriter::with_capacity(1 << 16, File::create(path)?);
    writeln!(file, "{header}")?;
    Ok(file)
}

pub fn write_users(path: &str, users: u32) -> io::Result<()> {
    let (mut file, mut random) = (create(path, "user_id,name,country,plan")?, Rng::with_seed(1));
    // Rare, yet a small sample still has a few in each country.
    let odds = (users / 60).clamp(1, 1500);
    for id in 1..=users {
        let (name, country) = (pick(&mut random, &NAMES), pick(&mut random, &COUNTRIES));
        let plan = if random.u32(..odds) == 0 { "enterprise" } else { pick(&mut random, &PLANS) };
        writeln!(file, "{id},{name}{},{country},{plan}", random.u32(10..1000))?;
    }
    file.flush()
}

pub fn write_events(path: &str, events: u32, users: u32) -> io::Result<()> {
    let (mut file, mut random) = (create(path, "time,user_id,action,amount")?, Rng::with_seed(2));
    let mut time = date(2025, 1, 1).at(0, 0, 0, 0);
    for _ in 0..events {
        time = time.saturating_add(SignedDuration::from_secs(random.i64(0..30)));
        let (user, action) = (random.u32(1..=users), pick(&mut random, &ACTIONS));
        write!(file, "{time},{user},{action},")?;
        if action == "purchase" {
            write!(file, "{}.{:02}", random.u32(1..500), random.u32(..100))?;
        }
        writeln!(file)?;
    }
    file.flush()
}
