//! Leaks 20 MB through a global allocator of its own, which lies in the program's static data.
use std::alloc::{GlobalAlloc, Layout};
use std::io::stdin;
use std::sync::atomic::{AtomicUsize, Ordering};

struct Bump(AtomicUsize);

static mut ARENA: [u128; 4 << 20] = [0; 4 << 20];

unsafe impl GlobalAlloc for Bump {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let first = self.0.fetch_add((layout.size() + 15) / 16, Ordering::Relaxed);
        (std::ptr::addr_of_mut!(ARENA) as *mut u128).add(first) as *mut u8
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[global_allocator]
static ALLOCATOR: Bump = Bump(AtomicUsize::new(0));

fn main() {
    let mut line = String::new();
    println!("ready");
    stdin().read_line(&mut line).unwrap();
    // Starting a thread takes a few blocks from the C library.
    let leaker = std::thread::spawn(|| (0..20000).map(|_| vec![1u8; 1000]).collect::<Vec<_>>());
    println!("done {}", leaker.join().unwrap().leak().len());
    stdin().read_line(&mut line).unwrap();
}
