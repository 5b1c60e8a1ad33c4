//! Leaks through Rust's default allocator, or with --cfg jemalloc through a prefixed jemalloc.
use std::io::stdin;

#[cfg(jemalloc)]
mod jemalloc {
    use std::alloc::{GlobalAlloc, Layout};

    extern "C" {
        fn _rjem_mallocx(size: usize, flags: i32) -> *mut u8;
        fn _rjem_sdallocx(block: *mut u8, size: usize, flags: i32);
    }

    struct Jemalloc;

    unsafe impl GlobalAlloc for Jemalloc {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            _rjem_mallocx(layout.size(), 0)
        }

        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            _rjem_sdallocx(block, layout.size(), 0)
        }
    }

    #[global_allocator]
    static ALLOCATOR: Jemalloc = Jemalloc;
}

mod cache {
    struct Shelf<T>(Vec<T>);

    impl<T> Shelf<T> {
        #[inline(never)]
        fn place<U>(&self) -> usize {
            unsafe { std::ptr::read_volatile(&self.0.as_ptr()) as *const U as usize }
        }
    }

    #[inline(never)]
    pub fn fill() -> usize {
        let kept: &[u8] = vec![1u8; 12345].leak();
        let dropped = Shelf(vec![2u8; 999]);
        kept.as_ptr() as usize ^ dropped.place::<u16>()
    }
}

fn main() {
    let mut line = String::with_capacity(16);
    println!("ready");
    stdin().read_line(&mut line).unwrap();
    println!("done {}", cache::fill());
    stdin().read_line(&mut line).unwrap();
}
