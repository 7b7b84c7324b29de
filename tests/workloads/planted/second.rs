include!("planted.rs");

fn front_of_queue(mended: bool) -> u64 {
    let mut jobs: Vec<u64> = (0..20_000).collect();
    let mut sum = 0;
    while !jobs.is_empty() {
        let job = if mended { jobs.swap_remove(0) } else { jobs.remove(0) }; // fault: front_of_queue copying
        sum ^= digest(&job.to_le_bytes());
    }
    sum
}

fn collected_fields(mended: bool) -> u64 {
    let mut sum = 0;
    for _ in 0..10_000 {
        let fields = std::hint::black_box("a,b,c,d,e,f,g,h").as_bytes().split(|&byte| byte == b',');
        if mended {
            sum ^= fields.map(digest).fold(0, |a, b| a ^ b);
        } else {
            let owned: Vec<Vec<u8>> = fields.map(Vec::from).collect(); // fault: collected_fields allocation-churn
            sum ^= owned.iter().map(|field| digest(field)).fold(0, |a, b| a ^ b);
        }
    }
    sum
}

fn main() {
    run_case(&[("front_of_queue", front_of_queue), ("collected_fields", collected_fields)]);
}
