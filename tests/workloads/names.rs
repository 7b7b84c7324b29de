mod shop {
    #[inline(always)]
    fn ring(n: usize) {
        unsafe { std::ptr::write_volatile(&mut (n * 31), n + 1) }
    }

    #[inline(never)]
    pub fn sell(count: usize) {
        for i in 0..count {
            ring(i)
        }
    }
}

fn main() {
    shop::sell(std::env::args().count())
}
