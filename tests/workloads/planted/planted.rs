// As planted.h.
use std::ffi::c_long;

extern "C" {
    fn clock() -> c_long;
}

#[inline(never)]
fn digest(data: &[u8]) -> u64 {
    data.iter().fold(5381, |hash: u64, &byte| hash.wrapping_mul(1099511628211) ^ byte as u64)
}

fn run_case(cases: &[(&str, fn(bool) -> u64)]) {
    let words: Vec<String> = std::env::args().collect();
    let run = cases.iter().find(|case| case.0 == words[1]).unwrap().1;
    let mut sum = 0;
    while (unsafe { clock() } as f64) < words[2].parse::<f64>().unwrap() * 1e6 {
        sum ^= run(std::hint::black_box(words.len() > 3));
    }
    println!("{sum}");
}
