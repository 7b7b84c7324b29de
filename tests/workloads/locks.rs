// The planted holder of locks.cc, with Rust's mutex. Usage: locks rust [ROUNDS [fixed]]
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::Mutex;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

struct Store {
    is_over: AtomicBool,
    entries: Mutex<u64>,
}

#[inline(never)]
fn read_store(store: &Store) {
    *store.entries.lock().unwrap() += 1;
}

#[inline(never)]
fn hold_rust(store: &Store) {
    let mut entries = store.entries.lock().unwrap();
    sleep(Duration::from_micros(20000));
    *entries = 0;
}

#[inline(never)]
fn decoy_asleep(store: &Store) -> bool {
    sleep(Duration::from_micros(21700));
    store.is_over.load(Ordering::Relaxed)
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let rounds: u32 = arguments.get(2).map_or(200, |text| text.parse().unwrap());
    let new_store = || Box::new(Store { is_over: AtomicBool::new(false), entries: Mutex::new(0) });
    let (store, spare) = (new_store(), new_store());
    let janitors = if arguments.len() > 3 { &spare } else { &store };
    let serve = || {
        let (mut round, mut waits) = (0, 0);
        while round < rounds || (arguments.len() <= 3 && waits < 3) {
            let (was_held, began) = (store.entries.try_lock().is_err(), Instant::now());
            read_store(&store);
            waits += (was_held && began.elapsed() > Duration::from_millis(5)) as u32;
            round += 1;
            sleep(Duration::from_millis(1));
        }
    };
    let began = Instant::now();
    scope(|threads| {
        threads.spawn(|| {
            while !store.is_over.load(Ordering::Relaxed) {
                sleep(Duration::from_millis(10));
                hold_rust(janitors);
            }
        });
        threads.spawn(|| {
            while !decoy_asleep(&store) {
                sleep(Duration::from_millis(10));
            }
        });
        for client in [threads.spawn(serve), threads.spawn(serve)] {
            client.join().unwrap();
        }
        store.is_over.store(true, Ordering::Relaxed);
    });
    println!("rust {:.6}", began.elapsed().as_secs_f64());
}
