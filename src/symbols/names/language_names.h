/* The symbols of compilers whose scheme has no prefix of its own, so that a C function could be
 * spelled the same. The caller must know the language. Each appends the name as the source has it,
 * or appends nothing and returns false if `symbol` does not follow the scheme. */
#pragma once

#include "base/buffer.h"

/* GNAT: shop__till__ring__2 is shop.till.ring. */
bool name_add_ada(struct buffer *out, const char *symbol);
/* Free Pascal: P$SHOP$_$TTILL_$__$$_RING$INT64 is SHOP.TTILL.RING(INT64). */
bool name_add_pascal(struct buffer *out, const char *symbol);
/* camlShop__ring_81, and since OCaml 5.1 camlShop.ring_81 or camlShop$ring_81, is Shop.ring. */
bool name_add_ocaml(struct buffer *out, const char *symbol);
/* GHC: base_GHCziList_foldlzq_info is GHC.List.foldl'. */
bool name_add_haskell(struct buffer *out, const char *symbol);
