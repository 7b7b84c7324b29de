/* A typed growable array: `VEC(struct frame) frames = {0};`. To pass one around, name it:
 * `typedef VEC(struct frame) frame_vec;`. Growing moves the items. */
#pragma once

#include "base/memory.h"

#include <stdint.h>
#include <string.h>

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t len, cap;                                                                           \
    }

typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(const char *) string_vec;

__attribute__((returns_nonnull)) void *vec_grow_(void *items, size_t *cap, size_t wanted,
                                                 size_t item_size);

/* Makes room for `extra` more items. */
#define vec_reserve(vec, extra)                                                                    \
    ({                                                                                             \
        __auto_type reserve_ = (vec);                                                              \
        size_t wanted_ = reserve_->len + (extra);                                                  \
        if (wanted_ > reserve_->cap || !reserve_->items)                                           \
            reserve_->items =                                                                      \
                vec_grow_(reserve_->items, &reserve_->cap, wanted_, sizeof *reserve_->items);      \
    })

/* Appends a value, which may be a compound literal. */
#define vec_push(vec, ...)                                                                         \
    ({                                                                                             \
        __auto_type push_ = (vec);                                                                 \
        __typeof__(*push_->items) value_ = (__VA_ARGS__);                                          \
        vec_reserve(push_, 1);                                                                     \
        push_->items[push_->len++] = value_;                                                       \
    })

/* Sets the length; new items are zero. */
#define vec_resize(vec, length)                                                                    \
    ({                                                                                             \
        __auto_type resize_ = (vec);                                                               \
        size_t length_ = (length);                                                                 \
        if (length_ > resize_->len) {                                                              \
            vec_reserve(resize_, length_ - resize_->len);                                          \
            memset(resize_->items + resize_->len, 0,                                               \
                   (length_ - resize_->len) * sizeof *resize_->items);                             \
        }                                                                                          \
        resize_->len = length_;                                                                    \
    })

#define vec_last(vec) (&(vec)->items[(vec)->len - 1])

#define vec_sort(vec, compare)                                                                     \
    ((vec)->len > 1 ? qsort((vec)->items, (vec)->len, sizeof *(vec)->items, compare) : (void)0)

#define vec_free(vec)                                                                              \
    ({                                                                                             \
        __auto_type free_ = (vec);                                                                 \
        free((void *)free_->items);                                                                \
        free_->items = NULL;                                                                       \
        free_->len = free_->cap = 0;                                                               \
    })

/* Frees a local vector when it goes out of scope. */
#define AUTO_VEC AUTO_FREE

/* `item` points at each item in turn. */
#define vec_for_each(item, vec)                                                                    \
    for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->len; item++)

/* For comparison functions: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* In items sorted by `field`, how many have `field <= key`: one past the candidate for a range
 * that holds `key`. */
#define vec_upper_bound(vec, field, key)                                                           \
    ({                                                                                             \
        size_t low_ = 0, high_ = (vec)->len;                                                       \
        while (low_ < high_) {                                                                     \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            if ((vec)->items[middle_].field <= (key))                                              \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })
