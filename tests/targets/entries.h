/* The entries of allocators that cannot be installed everywhere, as their own sources declare them.
 * small_allocator.c defines those of one family, and entries.c calls them.
 *
 * A row gives a symbol and a letter for each of its arguments:
 *
 *   s  the size           a  an alignment               h  a heap
 *   n  a count            o  the size of the old block  0  flags, a hint, a tag or a token
 *   p  the old block      r  where to store the block
 *
 * Rows of the kind SIZED return the block and its real size, in two registers. */
#pragma once

#include <stddef.h>

struct sized_block {
	char *block;
	size_t size;
};

/* clang-format off */
#define C_ENTRIES(ALLOCATES, prefix) \
	ALLOCATES(prefix##calloc, "ns") \
	ALLOCATES(prefix##realloc, "ps") \
	ALLOCATES(prefix##memalign, "as") \
	ALLOCATES(prefix##aligned_alloc, "as") \
	ALLOCATES(prefix##posix_memalign, "ras")

#if !defined(RPMALLOC) && !defined(SNMALLOC)
#define TCMALLOC 1
#define ENTRIES(ALLOCATES, SIZED, RELEASES) \
	C_ENTRIES(ALLOCATES, ) \
	ALLOCATES(reallocarray, "pns") \
	ALLOCATES(_Znwm, "s") \
	ALLOCATES(_Znwm12__hot_cold_t, "s0") \
	ALLOCATES(_Znam12__hot_cold_t, "s0") \
	ALLOCATES(_ZnwmRKSt9nothrow_t12__hot_cold_t, "s00") \
	ALLOCATES(_ZnamSt11align_val_t12__hot_cold_t, "sa0") \
	ALLOCATES(_ZnwmSt11align_val_tRKSt9nothrow_t12__hot_cold_t, "sa00") \
	ALLOCATES(_ZnwmN8tcmalloc10hot_cold_tE, "s0") \
	SIZED(__size_returning_new, "s") \
	SIZED(__size_returning_new_hot_cold, "s0") \
	SIZED(__size_returning_new_aligned, "sa") \
	SIZED(__size_returning_new_aligned_hot_cold, "sa0") \
	SIZED(tcmalloc_size_returning_operator_new, "s") \
	SIZED(tcmalloc_size_returning_operator_new_nothrow, "s") \
	SIZED(tcmalloc_size_returning_operator_new_aligned_hot_cold_nothrow, "sa0") \
	SIZED(alloc_at_least, "s") \
	SIZED(aligned_alloc_at_least, "as") \
	ALLOCATES(__alloc_token_malloc, "s0") \
	ALLOCATES(__alloc_token_0_malloc, "s") \
	C_ENTRIES(ALLOCATES, __alloc_token_1_) \
	ALLOCATES(__alloc_token_12_reallocarray, "pns") \
	ALLOCATES(__alloc_token__Znwm, "s0") \
	ALLOCATES(__alloc_token_1__ZnamSt11align_val_tRKSt9nothrow_t12__hot_cold_t, "sa00") \
	SIZED(__alloc_token_0___size_returning_new_aligned_hot_cold, "sa0") \
	RELEASES(sdallocx, "po0") \
	RELEASES(free_sized, "po") \
	RELEASES(free_aligned_sized, "pao") \
	RELEASES(_ZdlPvm, "po")

#elif defined(RPMALLOC)
#define ENTRIES(ALLOCATES, SIZED, RELEASES) \
	ALLOCATES(_Znwm, "s") \
	ALLOCATES(rpmalloc, "s") \
	C_ENTRIES(ALLOCATES, rp) \
	ALLOCATES(rpaligned_realloc, "paso0") \
	ALLOCATES(rpaligned_calloc, "ans") \
	ALLOCATES(reallocarray, "pns") \
	ALLOCATES(_Znwmm, "sa") \
	ALLOCATES(__libc_memalign, "as") \
	ALLOCATES(rpmalloc_heap_alloc, "hs") \
	ALLOCATES(rpmalloc_heap_aligned_alloc, "has") \
	ALLOCATES(rpmalloc_heap_calloc, "hns") \
	ALLOCATES(rpmalloc_heap_aligned_calloc, "hans") \
	ALLOCATES(rpmalloc_heap_realloc, "hps0") \
	ALLOCATES(rpmalloc_heap_aligned_realloc, "hpas0") \
	ALLOCATES(rpzalloc, "s") \
	ALLOCATES(rpaligned_zalloc, "as") \
	ALLOCATES(rpreallocarray, "pns") \
	ALLOCATES(rpmalloc_heap_aligned_zalloc, "has") \
	RELEASES(rpfree, "p") \
	RELEASES(rpmalloc_heap_free, "hp")

#elif defined(SNMALLOC)
#define ENTRIES(ALLOCATES, SIZED, RELEASES) \
	C_ENTRIES(ALLOCATES, ) \
	ALLOCATES(reallocarray, "pns") \
	ALLOCATES(_ZnwmRSt9nothrow_t, "s0") \
	ALLOCATES(_ZnamSt11align_val_tRSt9nothrow_t, "sa0") \
	ALLOCATES(sn_malloc, "s") \
	C_ENTRIES(ALLOCATES, sn_) \
	ALLOCATES(sn_reallocarray, "pns") \
	ALLOCATES(sn_rust_alloc, "as") \
	ALLOCATES(sn_rust_alloc_zeroed, "as") \
	ALLOCATES(sn_rust_realloc, "paos") \
	RELEASES(sn_free, "p") \
	RELEASES(sn_rust_dealloc, "pao") \
	RELEASES(_ZdlPvRSt9nothrow_t, "p0")
#endif
/* clang-format on */

/* All are declared alike, which the calling convention allows. The name in C is another, so as not
 * to clash with the C library's headers. */
#define DECLARE(symbol, arguments) \
	struct sized_block entry_##symbol(long, long, long, long, long) __asm__(#symbol);

ENTRIES(DECLARE, DECLARE, DECLARE)
