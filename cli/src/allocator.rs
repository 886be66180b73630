//! Chooses an allocator for each allocation, Rust's and librdkafka's alike. `build.rs` has the linker send them here.
//!
//! mimalloc is the faster one, which matters since librdkafka allocates for every record. But it takes about 10 KB for
//! each size that each thread has used, which would be most of the memory of a pool's thousands of threads. So in a
//! pool, small blocks come from the C library's allocator, whose heaps threads share.
#![allow(unsafe_code)]

use std::{
    ffi::{c_int, c_void},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use mimalloc::sys::{
    mi_any_heap_contains, mi_calloc, mi_free, mi_malloc, mi_option_purge_delay, mi_posix_memalign,
    mi_realloc,
};

/// With fewer Pipes, speed is worth more than the memory.
const MANY_PIPES: usize = 8;
const SMALL_BYTES: usize = 32 << 10;

/// Blocks that are smaller than this come from the C library.
static SHARED_BELOW: AtomicUsize = AtomicUsize::new(0);

pub fn return_freed_memory_at_once() {
    mimalloc::option_set(mi_option_purge_delay, 0);
}

pub fn prepare_for(pipes: usize) {
    if pipes < MANY_PIPES || SHARED_BELOW.swap(SMALL_BYTES, Relaxed) != 0 {
        return;
    }
    // Else the large fetches that Pipes have dropped would stay resident, and add up to several times the budget.
    return_freed_memory_at_once();
    #[cfg(target_env = "gnu")]
    {
        unsafe extern "C" {
            safe fn mallopt(setting: c_int, value: c_int) -> c_int;
        }
        // Each heap keeps what was freed in it, and by default there are eight for each of the machine's cores.
        const M_ARENA_MAX: c_int = -8;
        mallopt(M_ARENA_MAX, 8);
    }
}

unsafe extern "C" {
    fn __real_malloc(size: usize) -> *mut c_void;
    fn __real_calloc(count: usize, size: usize) -> *mut c_void;
    fn __real_posix_memalign(block: *mut *mut c_void, alignment: usize, size: usize) -> c_int;
    fn __real_realloc(block: *mut c_void, size: usize) -> *mut c_void;
    fn __real_free(block: *mut c_void);
}

fn is_shared(size: usize) -> bool {
    size < SHARED_BELOW.load(Relaxed)
}

// SAFETY, for all that follow: each has the contract of the C function that it stands for, and hands its arguments to
// that function of one allocator or the other. A block always goes back to the allocator whose memory it lies in. Shared
// libraries keep the C library's allocator, and are never handed a block to free.

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_malloc(size: usize) -> *mut c_void {
    unsafe { if is_shared(size) { __real_malloc(size) } else { mi_malloc(size) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_calloc(count: usize, size: usize) -> *mut c_void {
    let is_shared = is_shared(count.saturating_mul(size));
    unsafe { if is_shared { __real_calloc(count, size) } else { mi_calloc(count, size) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_posix_memalign(
    block: *mut *mut c_void,
    alignment: usize,
    size: usize,
) -> c_int {
    match is_shared(size) {
        true => unsafe { __real_posix_memalign(block, alignment, size) },
        false => unsafe { mi_posix_memalign(block, alignment, size) },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_realloc(block: *mut c_void, size: usize) -> *mut c_void {
    unsafe {
        if block.is_null() {
            __wrap_malloc(size)
        } else if mi_any_heap_contains(block) {
            mi_realloc(block, size)
        } else {
            __real_realloc(block, size)
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_free(block: *mut c_void) {
    unsafe { if mi_any_heap_contains(block) { mi_free(block) } else { __real_free(block) } }
}
