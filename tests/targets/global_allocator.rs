//! A program with a global allocator of its own. `--cfg` picks it:
//!
//! - `pool` keeps free lists, and takes its chunks from the system's allocator.
//! - `counting` only passes each call on to the system's allocator.
//!
//! With `--cfg small` the compiler may inline the pool's release.
use std::io::stdin;

#[cfg(pool)]
mod allocator {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::ptr::null_mut;
    use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

    const CHUNK_BYTES: usize = 1 << 20;
    const EMPTY: AtomicPtr<u8> = AtomicPtr::new(null_mut());

    /// For one thread only. Sizes are rounded up to a power of two.
    pub struct Pool {
        free_lists: [AtomicPtr<u8>; 64],
    }

    #[global_allocator]
    static POOL: Pool = Pool { free_lists: [EMPTY; 64] };

    fn class_of(layout: Layout) -> usize {
        (64 - (layout.size() | 15).leading_zeros()) as usize & 63
    }

    impl Pool {
        #[inline(always)]
        unsafe fn push(&self, class: usize, block: *mut u8) {
            *(block as *mut *mut u8) = self.free_lists[class & 63].load(Relaxed);
            self.free_lists[class & 63].store(block, Relaxed);
        }

        #[inline(never)]
        unsafe fn refill(&self, class: usize) {
            let chunk = System.alloc(Layout::from_size_align_unchecked(CHUNK_BYTES, 4096));
            for i in (0..CHUNK_BYTES >> class).take(16) {
                self.push(class, chunk.add(i << class));
            }
        }
    }

    unsafe impl GlobalAlloc for Pool {
        #[inline(never)]
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let list = &self.free_lists[class_of(layout)];
            if list.load(Relaxed).is_null() {
                self.refill(class_of(layout));
            }
            let block = list.load(Relaxed);
            list.store(*(block as *mut *mut u8), Relaxed);
            block
        }

        #[cfg_attr(not(small), inline(never))]
        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            self.push(class_of(layout), block);
        }
    }
}

#[cfg(counting)]
mod allocator {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    struct Counting(AtomicUsize);

    #[global_allocator]
    static COUNTING: Counting = Counting(AtomicUsize::new(0));

    unsafe impl GlobalAlloc for Counting {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            self.0.fetch_add(layout.size(), Relaxed);
            System.alloc(layout)
        }

        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            System.dealloc(block, layout);
            self.0.fetch_sub(layout.size(), Relaxed);
        }
    }
}

/// Hides a block from the optimiser.
fn used(block: Vec<u8>) -> Vec<u8> {
    unsafe { std::arch::asm!("/* {0} */", in(reg) block.as_ptr()) };
    block
}

#[inline(never)]
fn kept() {
    std::mem::forget(used(vec![1; 1000]));
}

#[inline(never)]
fn zeroed() {
    std::mem::forget(used(vec![0; 2000]));
}

#[inline(never)]
fn grown() {
    let mut block = used(vec![1; 100]);
    block.reserve_exact(2900);
    std::mem::forget(used(block));
}

#[inline(never)]
fn dropped() {
    let mut block = used(vec![1; 100]);
    block.reserve_exact(3900);
    drop(used(block));
}

fn main() {
    let mut line = String::with_capacity(16);
    drop(stdin().lock()); // This makes its buffer.
    println!("ready");
    stdin().read_line(&mut line).unwrap();
    for _ in 0..50 {
        kept();
        zeroed();
        grown();
        dropped();
    }
    println!("done");
    stdin().read_line(&mut line).unwrap();
}
