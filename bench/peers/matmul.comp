// c = gelu(a * b + bias) in f16, for sizes that the tiles divide. With NV2, a whole workgroup
// holds each matrix, and the driver schedules the loads.
#version 460
#pragma use_vulkan_memory_model
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#ifdef NV2
#extension GL_NV_cooperative_matrix2 : require
#define SCOPE gl_ScopeWorkgroup
#else
#define SCOPE gl_ScopeSubgroup
#endif

layout(constant_id = 0) const uint m = 128;
layout(constant_id = 1) const uint n = 128;
layout(constant_id = 2) const uint k = 128;
layout(constant_id = 3) const uint rows = 128;
layout(constant_id = 4) const uint columns = 128;
layout(constant_id = 5) const uint depth = 32;
layout(constant_id = 6) const uint units = 128;
layout(local_size_x_id = 7) in;
layout(constant_id = 8) const uint unrolled = 1;

// A word holds eight numbers.
layout(buffer_reference, buffer_reference_align = 16) buffer Words { uvec4 words[]; };
layout(push_constant) uniform Arguments { Words a, b, bias, c; };

#define Left(height, width) coopmat<float16_t, SCOPE, height, width, gl_MatrixUseA>
#define Right(height, width) coopmat<float16_t, SCOPE, height, width, gl_MatrixUseB>
#define Sums(type, height, width) coopmat<type, SCOPE, height, width, gl_MatrixUseAccumulator>

float gelu(float x) { return x / (1 + exp2(x * (-2.3022082 - 0.1029432 * x * x))); }

#ifdef NV2

tensorLayoutNV<2> matrix(uint height, uint width) {
  return setTensorLayoutDimensionNV(createTensorLayoutNV(2), height, width);
}

void multiply(uint row, uint column) {
  Sums(float, rows, columns) sums = Sums(float, rows, columns)(0);
  [[dont_unroll]] for (uint first = 0; first < k; first += unrolled * depth) {
    [[unroll]] for (uint i = 0; i < unrolled; ++i) {
      const uint at = first + i * depth;
      Left(rows, depth) left;
      Right(depth, columns) right;
      coopMatLoadTensorNV(left, a.words, 0, sliceTensorLayoutNV(matrix(m, k), row, rows, at, depth));
      coopMatLoadTensorNV(right, b.words, 0, sliceTensorLayoutNV(matrix(k, n), at, depth, column, columns));
      sums = coopMatMulAdd(left, right, sums);
    }
  }
  Sums(float16_t, rows, columns) added;
  const tensorLayoutNV<2> repeated = setTensorLayoutStrideNV(matrix(m, n), 0, 1);
  coopMatLoadTensorNV(added, bias.words, 0, sliceTensorLayoutNV(repeated, row, rows, column, columns));
  sums += Sums(float, rows, columns)(added);
  [[unroll]] for (int i = 0; i < sums.length(); ++i) sums[i] = gelu(sums[i]);
  added = Sums(float16_t, rows, columns)(sums);
  coopMatStoreTensorNV(added, c.words, 0, sliceTensorLayoutNV(matrix(m, n), row, rows, column, columns));
}

#else

// The subgroups lie in two columns, and each has so many matrices of 16 x 16.
const uint tall = rows / (units / 64) / 16, wide = columns / 2 / 16;
// Each row of a tile is padded by a word, against bank conflicts.
const uint a_row = depth / 8, b_row = columns / 8;
shared uvec4 a_tile[rows * (a_row + 1)], b_tile[depth * (b_row + 1)];
// The next step's words wait in registers while this step is multiplied.
uvec4 a_next[rows * a_row / units], b_next[depth * b_row / units];

#define FOR_EACH_WORD(next, width) \
  [[unroll]] for (uint i = 0, x = gl_LocalInvocationIndex % width, y = gl_LocalInvocationIndex / width; \
                  i < next.length(); ++i, y += units / width)
#define FOR_EACH_MATRIX \
  [[unroll]] for (uint i = 0; i < tall; ++i) [[unroll]] for (uint j = 0; j < wide; ++j)
const int by_rows = gl_CooperativeMatrixLayoutRowMajor;

void fetch(uint row, uint column, uint at) {
  FOR_EACH_WORD(a_next, a_row) a_next[i] = a.words[(row + y) * (k / 8) + at / 8 + x];
  FOR_EACH_WORD(b_next, b_row) b_next[i] = b.words[(at + y) * (n / 8) + column / 8 + x];
}

void multiply(uint row, uint column) {
  const uint top = gl_SubgroupID / 2 * tall * 16, side = gl_SubgroupID % 2 * wide * 2;
  Sums(float, 16, 16) sums[tall][wide];
  FOR_EACH_MATRIX sums[i][j] = Sums(float, 16, 16)(0);
  fetch(row, column, 0);
  [[dont_unroll]] for (uint at = 0; at < k; at += depth) {
    barrier();
    FOR_EACH_WORD(a_next, a_row) a_tile[y * (a_row + 1) + x] = a_next[i];
    FOR_EACH_WORD(b_next, b_row) b_tile[y * (b_row + 1) + x] = b_next[i];
    barrier();
    if (at + depth < k) fetch(row, column, at + depth);
    [[unroll]] for (uint step = 0; step < depth; step += 16) {
      Left(16, 16) left[tall];
      [[unroll]] for (uint i = 0; i < tall; ++i)
        coopMatLoad(left[i], a_tile, (top + 16 * i) * (a_row + 1) + step / 8, a_row + 1, by_rows);
      [[unroll]] for (uint j = 0; j < wide; ++j) {
        Right(16, 16) right;
        coopMatLoad(right, b_tile, step * (b_row + 1) + side + 2 * j, b_row + 1, by_rows);
        [[unroll]] for (uint i = 0; i < tall; ++i) sums[i][j] = coopMatMulAdd(left[i], right, sums[i][j]);
      }
    }
  }
  FOR_EACH_MATRIX {
    const uint word = column / 8 + side + 2 * j;
    Sums(float16_t, 16, 16) added;
    coopMatLoad(added, bias.words, word, 0, by_rows);
    Sums(float, 16, 16) result = sums[i][j] + Sums(float, 16, 16)(added);
    [[unroll]] for (int e = 0; e < result.length(); ++e) result[e] = gelu(result[e]);
    coopMatStore(Sums(float16_t, 16, 16)(result), c.words, (row + top + 16 * i) * (n / 8) + word, n / 8, by_rows);
  }
}

#endif

void main() {
  // Neighbouring workgroups lie in a band of eight rows of tiles, which suits the cache.
  const uint band = 8 * (n / columns), place = gl_WorkGroupID.x % band;
  multiply((gl_WorkGroupID.x / band * 8 + place % 8) * rows, place / 8 * columns);
}
