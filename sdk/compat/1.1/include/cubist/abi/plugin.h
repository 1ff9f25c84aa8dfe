/* The interface between Cubist (the host) and a plugin.
 *
 * A plugin is one shared library, cubist-<name>.so, that exports cubist_plugin_entry alone. It is
 * never unloaded, and may be called while the process exits: keep no statics with destructors.
 *
 * Structs start with their size and grow only at the end. The host copies what a plugin gives it
 * into zeroed structs of its own, so a plugin never checks a size.
 *
 * Unless a comment says otherwise:
 *  - a pointer is valid only during the call that receives it;
 *  - a call may come from any thread, at the same time as any other;
 *  - the host has validated the arguments, and passes only live handles.
 *
 * No exception may leave a call, and nothing may abort the process. The calling thread may round
 * floats in any mode, or flush subnormals: that changes no result, and a call leaves it as it was.
 */
#ifndef CUBIST_ABI_PLUGIN_H
#define CUBIST_ABI_PLUGIN_H

#include <stdint.h>

#include "ir.h"

#ifdef __cplusplus
extern "C" {
#endif

#define CUBIST_ABI_MAJOR 1
#define CUBIST_ABI_MINOR 1

/* A cubist_status_code. A call that fails writes the cause to its `error` sink, changes nothing,
 * and leaves the device usable unless the code is CUBIST_DEVICE_LOST. */
typedef uint32_t cubist_status;

enum cubist_status_code {
  CUBIST_OK = 0,
  CUBIST_NOT_READY = 1, /* a wait timed out; this is no error and has no message */
  CUBIST_UNSUPPORTED = 2,
  CUBIST_OUT_OF_MEMORY = 3,
  CUBIST_DEVICE_LOST = 4, /* from now on the host only releases the device's handles */
  CUBIST_FAILED = 5,
  CUBIST_KERNEL_FAULT = 6 /* a wait found that a kernel broke a rule, as by a data race */
};

/* Takes bytes or UTF-8 text for the host. Each write appends, and copies what it is given. */
typedef struct cubist_sink {
  uint32_t size;
  void* context;
  void (*write)(void* context, const void* bytes, uint64_t count);
} cubist_sink;

/* Handles, which the plugin defines as it likes. */
typedef struct cubist_device cubist_device;
typedef struct cubist_queue cubist_queue;
typedef struct cubist_memory cubist_memory;
typedef struct cubist_program cubist_program;

/* ---- Options ------------------------------------------------------------------------------- */

enum cubist_option_kind {
  CUBIST_OPTION_TEXT = 0,
  CUBIST_OPTION_CHOICE = 1,
  CUBIST_OPTION_INTEGER = 2,
  CUBIST_OPTION_BOOLEAN = 3
};

/* A key that the plugin accepts under "plugins" in the config. The host checks the values. Since
 * 1.1, a name such as "quirks.slow_add" is the key "slow_add" in an object under "quirks". */
typedef struct cubist_option {
  uint32_t size;
  uint32_t kind; /* a cubist_option_kind */
  const char* name;
  const char* const* choices; /* for a choice; ends with null */
  int64_t min, max;           /* for an integer */
} cubist_option;

/* The user's settings: one entry for each of the plugin's options, in their order. An entry is
 * null where nothing is set; else the text, the choice as declared, decimal digits, or "true" or
 * "false". */
typedef const char* const* cubist_settings;

/* ---- Devices ------------------------------------------------------------------------------- */

/* What the host cannot rewrite, and so refuses where it is absent. */
enum cubist_feature {
  CUBIST_FEATURE_F64 = 1,
  CUBIST_FEATURE_CUBE_PROGRESS = 2,   /* a cube that has started keeps running while others wait */
  CUBIST_FEATURE_PTX = 4,             /* the op `ptx` */
  CUBIST_FEATURE_GLOBAL_ATOMIC64 = 8, /* atomics on 64-bit values, in that memory */
  CUBIST_FEATURE_SHARED_ATOMIC64 = 16,
  CUBIST_FEATURE_CLUSTERS = 32 /* of up to 8 cubes; it needs the ops on barrier objects too */
};

/* Where a float type falls short of ops.def. */
enum cubist_float_gap {
  /* An op that computes or compares may take a subnormal operand or result as a zero. */
  CUBIST_GAP_SUBNORMALS = 1,
  /* The host makes exact `fdiv` and `sqrt` itself. The plugin meets them only on f32 with
   * CUBIST_OP_FLAG_FAST, and keeps within 8 ULP where all is from 2^-120 to 2^120 in size. */
  CUBIST_GAP_DIVISION = 2,
  /* The host makes `fma` itself, slowly, and fuses nothing. This implies CUBIST_GAP_SUBNORMALS. */
  CUBIST_GAP_FMA = 4
};

enum cubist_target_flags {
  /* For a checker: kernels come neither optimised nor lowered, unless the config lowers ops. */
  CUBIST_TARGET_TRACED_IR = 1,
  /* Shared memory is ordinary memory, which a swizzle would only slow down. */
  CUBIST_TARGET_UNBANKED_SHARED = 2,
  /* Since 1.1. A unit has a few dozen registers, and its local memory is a cached stack. So where
   * hundreds of values live all through a kernel, the host may keep them in a local root. */
  CUBIST_TARGET_FEW_REGISTERS = 4,
  /* Since 1.1. A cube's planes take turns on one thread. So a test for the whole cube costs next to
   * nothing, and the host adds a copy of the code without masks for the cubes that pass it. It
   * may also give a kernel without plane ops any of `plane_dims`, under the same claims. */
  CUBIST_TARGET_SERIAL_PLANES = 8,
  /* Since 1.1. The host may build math functions from f32 ops with CUBIST_OP_FLAG_FAST. The plugin
   * claims `rsqrt` and `exp2` and keeps them within 2.5 ULP, and `log2` within 2^-15 of the exact
   * value. Unless f32 has CUBIST_GAP_DIVISION, `fdiv` of the constant 1 is within 1 ULP. They all
   * have C's special values, but may take a subnormal operand or result as a zero. */
  CUBIST_TARGET_CLOSE_ESTIMATES = 16,
  /* Since 1.1, and not for an older host. Nobody knows which unit holds which element in the
   * matrix unit, so a shape's layouts only say how the host is to hold its sums. The plugin meets
   * no `matrix_mma`. It claims `matrix_tile_mma` and `matrix_tile_store` for all its shapes, and
   * all tiles whose starts and pitches are multiples of 16 bytes. Both factors are then tiles, and
   * the words of `c` are in an order of its own: all zero, or what an earlier product gave. */
  CUBIST_TARGET_OPAQUE_MATRICES = 32
};

/* Which unit of a plane holds which element. Take a unit's lane, and above its bits the number of
 * one of its elements. Bit i of that is bit `bits[i]` of the element's `row * columns + column`. */
typedef struct cubist_matrix_layout {
  uint8_t bits[16];
} cubist_matrix_layout;

/* What a matrix unit does in one step: `c + a * b`, where `a` has `rows` by `depth` elements and
 * `b` has `depth` by `columns`. All three are powers of two. */
typedef struct cubist_matrix_shape {
  uint16_t scalars[3]; /* a cubist_scalar for each cubist_matrix_role */
  uint16_t rows, columns, depth;
  /* It takes a group of 128 units. The layouts are those of one plane's rows, and `b` has none. */
  uint32_t is_group;
  cubist_matrix_layout layouts[3]; /* for each cubist_matrix_role */
} cubist_matrix_shape;

/* What code is compiled for. The host hands a copy back to `supports` and `compile`. */
typedef struct cubist_target {
  uint32_t size;
  uint32_t plane_dim;  /* the best plane size: a power of two, up to 64 */
  const char* name;    /* short, such as "sm_90" */
  const char* details; /* anything else that the code depends on, in any form; may be null */
  uint64_t features;   /* cubist_feature bits */
  uint32_t plane_dims; /* every plane size that works, or-ed together */
  uint32_t preferred_cube_dim; /* for launches that name only a number of units */
  uint32_t max_cube_dim;       /* in units: a multiple of plane_dim */
  uint32_t max_cube_count[3];  /* in one launch; the host splits larger grids */
  uint32_t max_shared_bytes;
  uint32_t max_local_bytes;
  uint32_t max_argument_bytes;
  uint32_t flags;              /* cubist_target_flags */
  uint32_t f32_gaps, f64_gaps; /* cubist_float_gap bits */
  uint64_t matrix_shape_count;
  const cubist_matrix_shape* matrix_shapes; /* for planes of `plane_dim`, the best first */
  /* Since 1.1. The 32-bit registers that a unit can have before values spill to memory, in a cube
   * of `preferred_cube_dim`. 0 if that is not known. */
  uint64_t max_registers;
} cubist_target;

enum cubist_device_type {
  CUBIST_DEVICE_CPU = 1,
  CUBIST_DEVICE_GPU = 2,
  CUBIST_DEVICE_ACCELERATOR = 3
};

enum cubist_device_flags {
  /* Reached through a cross-vendor API, so a vendor's own plugin is preferred. */
  CUBIST_DEVICE_PORTABLE_API = 1,
  /* A software driver or a checker: selected only when the user asks for it. */
  CUBIST_DEVICE_EMULATED = 2,
  /* Since 1.1. A GPU that is part of the host's processor, so a discrete one is preferred. */
  CUBIST_DEVICE_INTEGRATED = 4,
  /* Since 1.1. No driver stands behind the plugin, so it takes calls until the process is gone. */
  CUBIST_DEVICE_NO_DRIVER = 8
};

/* Since 1.1. Whose pointers a device's addresses are. The numbers are those of DLPack's
 * DLDeviceType, and its others may be used too. */
enum cubist_address_space {
  CUBIST_ADDRESSES_PRIVATE = 0, /* no other library can use them */
  CUBIST_ADDRESSES_HOST = 1,
  CUBIST_ADDRESSES_CUDA = 2 /* its queues are then CUstreams, which it can give out and adopt */
};

typedef struct cubist_device_info {
  uint32_t size;
  uint32_t type;          /* a cubist_device_type */
  uint32_t flags;         /* cubist_device_flags */
  uint32_t compute_units; /* multiprocessors, or threads */
  const char* name;
  const char* driver; /* its name and version */
  uint64_t memory_bytes;
  uint64_t max_allocation_bytes;
  const cubist_target* target;
  /* Null, or why the device cannot be used. Then only `name` is needed besides. */
  const char* rejection;
  /* Since 1.1. Null, or a sentence that says what runs slower than the hardware allows, why, and
   * which driver or setting cures it. */
  const char* slow_mode;
  /* Since 1.1. The names of the driver's faults that the plugin works around; ends with null, and
   * may be null. They are for the user to see: code that depends on them needs `details` too. */
  const char* const* quirks;
  /* Since 1.1. A cubist_address_space, in which other libraries know the device by its index. */
  uint64_t address_space;
} cubist_device_info;

/* Takes device descriptions for the host, which copies them. Their order gives their indices. */
typedef struct cubist_device_sink {
  uint32_t size;
  void* context;
  void (*add)(void* context, const cubist_device_info* device);
} cubist_device_sink;

/* ---- Work ---------------------------------------------------------------------------------- */

/* One op outside the base set, at the types and attributes that a kernel uses it with. */
typedef struct cubist_op_query {
  uint32_t size;
  uint32_t code;    /* a cubist_opcode */
  cubist_type type; /* T in the op's signature; else its result's type; else zeros */
  uint32_t space;   /* for an access, its root's cubist_space; else 0 */
  uint32_t operand_count;
  uint32_t result_count;
  uint32_t attribute_count;
  const cubist_type* operands;
  const cubist_type* results;
  const uint64_t* attributes;
  uint64_t flags; /* cubist_op_flags */
} cubist_op_query;

/* Bytes that a launch may touch. */
typedef struct cubist_range {
  cubist_memory* memory;
  uint64_t offset;
  uint64_t bytes;
  uint64_t is_written;
} cubist_range;

typedef struct cubist_launch {
  uint32_t size;
  uint32_t cube_count[3]; /* each at least 1 */
  cubist_program* program;
  const void* arguments; /* the kernel's argument block, aligned to 8 bytes */
  uint32_t argument_bytes;
  uint32_t range_count;
  const cubist_range* ranges;
} cubist_launch;

#define CUBIST_WAIT_FOREVER UINT64_MAX

/* ---- The two tables ------------------------------------------------------------------------ */

/* Valid for the life of the process. */
typedef struct cubist_host {
  uint32_t size;
  uint32_t min_abi_major, max_abi_major;
  uint32_t min_ir_version, max_ir_version;
} cubist_host;

/* The table and all that it points to are valid for the life of the process. */
typedef struct cubist_plugin {
  uint32_t size;
  uint32_t abi_major, abi_minor; /* as compiled against */
  uint32_t ir_version;
  const char* version;                 /* the plugin's own */
  const cubist_option* const* options; /* ends with null; may be null */

  /* Describes each device. Where there can be none (no driver, say) it fails and says why. */
  cubist_status (*list_devices)(cubist_settings settings, const cubist_device_sink* devices,
                                const cubist_sink* error);

  /* Opens a listed device, with its first queue. One device may be open several times. */
  cubist_status (*open)(cubist_settings settings, uint32_t index, cubist_device** device,
                        cubist_queue** queue, const cubist_sink* error);

  /* The last call on a device. Its work has ended, and its memory and programs are released. */
  void (*close)(cubist_device* device);

  /* `bytes` is a positive multiple of 256, and `address` must be a multiple of 256 too. The host
   * never dereferences the address: it adds offsets and puts it in argument blocks. */
  cubist_status (*allocate)(cubist_device* device, uint64_t bytes, cubist_memory** memory,
                            uint64_t* address, const cubist_sink* error);

  /* No unfinished work uses the memory. */
  void (*free)(cubist_device* device, cubist_memory* memory);

  /* `write`, `read`, `copy` and `launch` add work to a queue, which runs it in order. They may
   * return before it has run. Each success takes the queue's next ticket, counting from 1. The
   * host makes one such call at a time on a queue.
   *
   * Transfers have at least one byte. Host memory stays valid until their ticket has been waited
   * for, and the two ranges of a copy do not overlap. */
  cubist_status (*write)(cubist_queue* queue, cubist_memory* to, uint64_t offset, const void* from,
                         uint64_t bytes, const cubist_sink* error);
  cubist_status (*read)(cubist_queue* queue, cubist_memory* from, uint64_t offset, void* to,
                        uint64_t bytes, const cubist_sink* error);
  cubist_status (*copy)(cubist_queue* queue, cubist_memory* to, uint64_t to_offset,
                        cubist_memory* from, uint64_t from_offset, uint64_t bytes,
                        const cubist_sink* error);

  /* Non-zero if `compile` takes this op. Answer 0 for whatever is unknown: the host rewrites it. */
  uint32_t (*supports)(const cubist_target* target, const cubist_op_query* op);

  /* Turns a kernel into bytes for `load`, which may be stored. It needs no device or driver. */
  cubist_status (*compile)(const cubist_target* target, const cubist_kernel* kernel,
                           const cubist_sink* code, const cubist_sink* error);

  /* `code` came from `compile`, for this device's target. */
  cubist_status (*load)(cubist_device* device, const void* code, uint64_t bytes,
                        cubist_program** program, const cubist_sink* error);

  /* No unfinished work uses the program. */
  void (*unload)(cubist_device* device, cubist_program* program);

  /* The hot path: it should allocate nothing. */
  cubist_status (*launch)(cubist_queue* queue, const cubist_launch* launch,
                          const cubist_sink* error);

  /* Starts any work held back, then waits until `ticket` has finished or the timeout has passed;
   * a timeout of 0 polls. It reports any error of the work so far. */
  cubist_status (*wait)(cubist_queue* queue, uint64_t ticket, uint64_t timeout_ns,
                        const cubist_sink* error);

  /* Optional. The table of an extension in ext/, or null where the plugin lacks that version. */
  const void* (*extension)(const char* name, uint32_t version);

  /* Since 1.1. What holds for all of its devices, so that the host need not start a plugin whose
   * devices would not be selected. */
  uint32_t device_type;  /* a cubist_device_type, or 0 if they may differ */
  uint32_t device_flags; /* cubist_device_flags, which the host adds to each device's own */
} cubist_plugin;

/* It should be quick, and start no driver: that is for `list_devices`. */
#ifdef __GNUC__
__attribute__((visibility("default")))
#endif
const cubist_plugin*
cubist_plugin_entry(const cubist_host* host);

#ifdef __cplusplus
}
#endif

#endif
