include!("planted.rs");
use std::io::{BufWriter, Write};

// Its twin is the same, built with -O.
fn unoptimised(_: bool) -> u64 {
    let seed = std::hint::black_box(7u64);
    (0..200_000u64).map(|i| i * i % 1009).fold(seed, |a, b| a.rotate_left(3) ^ b) // fault: unoptimised unoptimised-build
}

fn cloned_rows(mended: bool) -> u64 {
    let rows = vec!["x".repeat(40); 100];
    let mut sum = 0;
    for i in 0..2000 {
        let copy = (!mended).then(|| rows.clone()); // fault: cloned_rows copying
        sum ^= digest(std::hint::black_box(copy.as_ref().unwrap_or(&rows))[i % 100].as_bytes());
    }
    sum
}

fn unbuffered(mended: bool) -> u64 {
    let file = std::fs::File::create("/dev/null").unwrap();
    let mut out = BufWriter::with_capacity(if mended { 1 << 16 } else { 0 }, file);
    for i in 0..50_000u32 {
        out.write_all(&digest(&i.to_le_bytes()).to_le_bytes()).unwrap(); // fault: unbuffered small-system-calls
    }
    1
}

fn seen_before(mended: bool) -> u64 {
    let mut seen: Vec<u64> = vec![];
    for id in 0..5000u64 {
        if mended && seen.binary_search(&id).is_err() || !seen.contains(&id) { // fault: seen_before linear-search
            seen.push(id);
        }
    }
    digest(&seen.iter().map(|&id| id as u8).collect::<Vec<_>>())
}

fn main() {
    run_case(&[("unoptimised", unoptimised), ("cloned_rows", cloned_rows),
               ("unbuffered", unbuffered), ("seen_before", seen_before)]);
}
