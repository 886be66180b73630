//! Chooses an allocator for each allocation, Rust's and librdkafka's alike. `build.rs` has the linker send them here.
//!
//! mimalloc is the faster one, which matters since librdkafka allocates for every record. But it takes about 10 KB for
//! each size that each thread has used, which would be most of the memory of a pool's thousands of threads. So in a
//! pool, small blocks come from the C library's allocator, whose heaps threads share.
//!
//! mimalloc also keeps freed memory for a while, so copies of a huge record that were made and dropped meanwhile would
//! count towards the pod's limit. The C library maps a huge block by itself, and unmaps it when it is freed.
#![allow(unsafe_code)]

use std::{
    ffi::{c_int, c_long, c_void},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use mimalloc::sys::{
    mi_any_heap_contains, mi_calloc, mi_free, mi_malloc, mi_option_purge_delay, mi_posix_memalign,
    mi_realloc, mi_usable_size,
};

/// With fewer Pipes, speed is worth more than the memory.
const MANY_PIPES: usize = 8;
const SMALL_BYTES: usize = 32 << 10;
const HUGE_BYTES: usize = 4 << 20;
/// Long enough for a busy thread to use a freed page again. The default of a second adds a quarter to a lake's memory.
const PURGE_DELAY_MS: c_long = 10;
// Settings of `mallopt`.
const M_MMAP_THRESHOLD: c_int = -3;
const M_ARENA_MAX: c_int = -8;

/// Blocks that are smaller than this come from the C library.
static SHARED_BELOW: AtomicUsize = AtomicUsize::new(0);

pub fn start() {
    mimalloc::option_set(mi_option_purge_delay, PURGE_DELAY_MS);
    // Left alone, this threshold rises to the size of each mapped block that is freed.
    set_in_glibc(M_MMAP_THRESHOLD, HUGE_BYTES as c_int);
}

pub fn return_freed_memory_at_once() {
    mimalloc::option_set(mi_option_purge_delay, 0);
}

pub fn prepare_for(pipes: usize) {
    if pipes < MANY_PIPES || SHARED_BELOW.swap(SMALL_BYTES, Relaxed) != 0 {
        return;
    }
    // Else the large fetches that Pipes have dropped would stay resident, and add up to several times the budget.
    return_freed_memory_at_once();
    // Each heap keeps what was freed in it, and by default there are eight for each of the machine's cores.
    set_in_glibc(M_ARENA_MAX, 8);
}

fn set_in_glibc(_setting: c_int, _value: c_int) {
    #[cfg(target_env = "gnu")]
    {
        unsafe extern "C" {
            safe fn mallopt(setting: c_int, value: c_int) -> c_int;
        }
        mallopt(_setting, _value);
    }
}

unsafe extern "C" {
    fn __real_malloc(size: usize) -> *mut c_void;
    fn __real_calloc(count: usize, size: usize) -> *mut c_void;
    fn __real_posix_memalign(block: *mut *mut c_void, alignment: usize, size: usize) -> c_int;
    fn __real_realloc(block: *mut c_void, size: usize) -> *mut c_void;
    fn __real_free(block: *mut c_void);
}

fn is_for_libc(size: usize) -> bool {
    size < SHARED_BELOW.load(Relaxed) || size >= HUGE_BYTES
}

// SAFETY, for all that follow: each has the contract of the C function that it stands for, and hands its arguments to
// that function of one allocator or the other. A block always goes back to the allocator whose memory it lies in. Shared
// libraries keep the C library's allocator, and are never handed a block to free.

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_malloc(size: usize) -> *mut c_void {
    unsafe { if is_for_libc(size) { __real_malloc(size) } else { mi_malloc(size) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_calloc(count: usize, size: usize) -> *mut c_void {
    let is_for_libc = is_for_libc(count.saturating_mul(size));
    unsafe { if is_for_libc { __real_calloc(count, size) } else { mi_calloc(count, size) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_posix_memalign(
    block: *mut *mut c_void,
    alignment: usize,
    size: usize,
) -> c_int {
    match is_for_libc(size) {
        true => unsafe { __real_posix_memalign(block, alignment, size) },
        false => unsafe { mi_posix_memalign(block, alignment, size) },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_realloc(block: *mut c_void, size: usize) -> *mut c_void {
    unsafe {
        if block.is_null() {
            __wrap_malloc(size)
        } else if !mi_any_heap_contains(block) {
            __real_realloc(block, size)
        } else if size < HUGE_BYTES {
            mi_realloc(block, size)
        } else {
            let moved = __real_malloc(size);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, mi_usable_size(block).min(size));
                mi_free(block);
            }
            moved
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_free(block: *mut c_void) {
    unsafe { if mi_any_heap_contains(block) { mi_free(block) } else { __real_free(block) } }
}
