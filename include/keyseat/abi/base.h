/* The ABI version, linkage macros and errors, which every other C header needs. */
#ifndef KEYSEAT_ABI_BASE_H_
#define KEYSEAT_ABI_BASE_H_

#include <stddef.h>
#include <stdint.h>

/* A plugin built for another major version is refused. A new minor version only adds to the ABI. */
#define KST_ABI_MAJOR 2
#define KST_ABI_MINOR 3

#define KST_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
#define KST_BEGIN_C extern "C" {
#define KST_END_C }
#else
#define KST_BEGIN_C
#define KST_END_C
#endif

/* True if the struct at `pointer`, which may have been compiled with older headers, has `field`. */
#define KST_HAS_FIELD(type, pointer, field) \
  ((pointer)->struct_size >= offsetof(type, field) + sizeof(__typeof__((pointer)->field)))

typedef int32_t kst_code;
enum {
  KST_OK = 0,
  KST_INVALID = 1,       /* the caller's arguments are wrong */
  KST_CORRUPT = 2,       /* a file or an array contradicts its format */
  KST_UNSUPPORTED = 3,   /* valid but not implemented; also how a kernel declines */
  KST_OUT_OF_MEMORY = 4, /* the allocator refused */
  KST_CANCELLED = 5,
  KST_IO = 6,
  KST_DEVICE = 7,
  /* Returned only by a kernel's bind. It declines like KST_UNSUPPORTED, but says only that this
   * kernel is not meant for the request. Its message is never reported as the reason why no kernel
   * serves a request. */
  KST_NOT_APPLICABLE = 8
};

#define KST_MESSAGE_CAPACITY 1020

/* Owned by the caller, and written only on failure. The layout is frozen. */
typedef struct kst_error {
  kst_code code;
  char message[KST_MESSAGE_CAPACITY]; /* NUL-terminated; cut short if it does not fit */
} kst_error;

#endif /* KEYSEAT_ABI_BASE_H_ */
