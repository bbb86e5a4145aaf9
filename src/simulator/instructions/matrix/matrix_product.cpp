// The tensor cores' products: `mma` and `wmma.mma`.
//
// Narrow floats are summed as doubles and rounded once, which is closer to the truth than a GPU is.
#include <algorithm>
#include <cmath>

#include "simulator/instructions/details.hpp"
#include "simulator/instructions/lanewise.hpp"
#include "simulator/instructions/matrix/fragments.hpp"
#include "simulator/numeric/float8.hpp"

namespace cudrive::sim::engine {
namespace {

struct Product {
  Fragment d, a, b, c;
  Rounding rounding = Rounding::nearest;  // Of doubles.
  bool saturates = false;
  bool counts_differences = false;  // `.xor.popc`, where `.and.popc` is an ordinary product.
  bool is_sparse = false;           // `a` holds two of each four columns.
};

// A double holds every kind of element exactly.
double value_of(u64 bits, Element element) {
  switch (element) {
    case Element::f16:
      return widen(bits, kHalf);
    case Element::bf16:
      return widen(bits, kBfloat);
    case Element::tf32:
      return widen(bits & ~low_bits(13), kSingle);
    case Element::f32:
      return widen(bits, kSingle);
    case Element::f64:
      return widen(bits, kDouble);
    case Element::e4m3:
    case Element::e5m2:
      return widen_float8(bits, element == Element::e4m3 ? kE4m3 : kE5m2);
    case Element::s32:
      return static_cast<s32>(bits);
    case Element::s8:
      return static_cast<s8>(bits);
    case Element::s4:
      return static_cast<s8>(bits << 4) / 16;
    default:
      return static_cast<double>(bits);
  }
}

u64 bits_of(double sum, const Product& product) {
  if (product.d.element == Element::f16) return narrow(sum, kHalf, Rounding::nearest);
  if (product.d.element == Element::f32) return to_bits(static_cast<float>(sum));
  if (product.d.element == Element::f64) return to_bits(sum);
  if (product.saturates) sum = std::clamp(sum, -0x1p31, 0x1p31 - 1);
  return static_cast<u32>(static_cast<s64>(sum));
}

// Row by row. Where a lane holds an element twice, a GPU uses the first.
std::vector<double> gather(const Warp& warp, const Fragment& fragment) {
  std::vector<double> matrix(fragment.rows * fragment.columns);
  const u32 per_lane = fragment.per_lane(), per_register = fragment.per_register();
  for (u32 position = 0; position < matrix.size() / kWarpSize; ++position) {
    const Register& words = warp.read(fragment.registers[position / per_register]);
    const u32 shift = position % per_register * fragment.bits;
    for (u32 lane = 0; lane < kWarpSize; ++lane) {
      const Cell cell = fragment.cells[lane * per_lane + position];
      matrix[cell.row * fragment.columns + cell.column] =
          value_of(words[lane] >> shift & low_bits(fragment.bits), fragment.element);
    }
  }
  return matrix;
}

void scatter(Warp& warp, const Product& product, const std::vector<double>& matrix) {
  const Fragment& fragment = product.d;
  const Cell* cell = fragment.cells.data();
  for (u32 lane = 0; lane < kWarpSize; ++lane) {
    for (const Operand destination : fragment.registers) {
      u64 word = 0;
      for (u32 i = 0; i < fragment.per_register(); ++i, ++cell) {
        word |= bits_of(matrix[cell->row * fragment.columns + cell->column], product)
                << i * fragment.bits;
      }
      warp.write(destination)[lane] = word;
    }
  }
}

// The operands are the metadata, and which lanes of each quad hold it. Two bits give the place of
// each unit of A among four. A unit is 16 bits, or 8 bits of narrower elements.
std::vector<double> spread(const Warp& warp, const Instruction& instruction, const Fragment& a,
                           const std::vector<double>& packed) {
  const u32 unit_bits = a.bits >= 16 ? 16 : 8, units = a.columns * a.bits / unit_bits;
  const u32 first =
      static_cast<u32>(warp.read(instruction.operands[1])[0]) % (32 / units) * units / 8;
  const Register& metadata = warp.read(instruction.operands[0]);
  std::vector<double> matrix(2 * packed.size());
  for (u32 row = 0; row < a.rows; ++row) {
    for (u32 column = 0; column < a.columns; ++column) {
      const u32 unit = column * a.bits / unit_bits, lower = row / 8, quad = row % 8 * 4 + first;
      const u64 place = unit_bits == 16 ? metadata[quad + unit / 8] >> (16 * lower + unit % 8 * 2)
                                        : metadata[quad + unit / 16 * 2 + lower] >> unit % 16 * 2;
      const u64 bit = (unit / 2 * 4 + place % 4) * unit_bits + column * a.bits % unit_bits;
      matrix[2 * row * a.columns + bit / a.bits] = packed[row * a.columns + column];
    }
  }
  return matrix;
}

void multiply_matrices(Warp& warp, const Instruction& instruction) {
  require_whole_warp(warp);
  const auto& product = details_of<Product>(warp, instruction);
  std::vector<double> a = gather(warp, product.a), sums = gather(warp, product.c);
  if (product.is_sparse) a = spread(warp, instruction, product.a, a);
  const std::vector<double> b = gather(warp, product.b);
  const u32 depth = product.a.columns * (product.is_sparse ? 2 : 1), width = product.b.columns;
  const u32 rows_of_each = product.a.rows * depth / product.b.rows;  // Products may be stacked.
  for (u32 row = 0; row < product.a.rows; ++row) {
    double* const sum = &sums[row * width];
    for (u32 k = 0; k < depth; ++k) {
      const double left = a[row * depth + k];
      const double* const right = &b[(row / rows_of_each * depth + k) * width];
      if (product.d.element == Element::f64) {
        for (u32 i = 0; i < width; ++i)
          sum[i] = from_bits<double>(soft_fma(left, right[i], sum[i], kDouble, product.rounding));
      } else if (product.counts_differences) {
        for (u32 i = 0; i < width; ++i) sum[i] += std::fabs(left - right[i]);
      } else {
        for (u32 i = 0; i < width; ++i) sum[i] += left * right[i];
      }
    }
  }
  scatter(warp, product, sums);
}

bool accumulates_in(Element factor, Element sum) {
  if (factor >= Element::s8) return sum == Element::s32;
  if (factor == Element::f64) return sum == Element::f64;
  return sum == Element::f32 ||
         (sum == Element::f16 && factor != Element::bf16 && factor != Element::tf32);
}

}  // namespace

void decode_matrix_product(Decoder& d) {
  const bool wmma = d.opcode() == "wmma";
  // `wmma` on halves names only the types of D and C.
  const bool names_factors = !wmma || d.has("bf16 tf32 f64 s32");
  const Element of_d = take_element(d), of_a = names_factors ? take_element(d) : Element::f16;
  const Element of_b = names_factors ? take_element(d) : Element::f16, of_c = take_element(d);
  const Shape shape = take_shape(d, of_a);
  const bool is_sparse = !wmma && d.take(kSparse);
  const bool a_by_rows = d.require_one_of("row col") == 0;
  const bool b_by_rows = d.require_one_of("row col") == 0;
  const bool by_quad_pairs = of_a == Element::f16 && shape.k == 4;
  const auto fragment = [&](Element element, Role role, bool by_rows) {
    const Shape held{shape.m, shape.n, is_sparse && role == Role::a ? shape.k / 2 : shape.k};
    return by_quad_pairs ? quad_pair_fragment(element, role, by_rows)
                         : tiled_fragment(element, role, held, wmma);
  };
  if (!accumulates_in(of_a, of_d) || !accumulates_in(of_b, of_c) || !accumulates_in(of_a, of_c) ||
      Fragment(of_a, Role::a, shape).bits != Fragment(of_b, Role::b, shape).bits ||
      (!wmma && !by_quad_pairs && (!a_by_rows || b_by_rows))) {
    d.refuse_unsupported();
  }
  Product product{fragment(of_d, Role::c, true), fragment(of_a, Role::a, a_by_rows),
                  fragment(of_b, Role::b, b_by_rows), fragment(of_c, Role::c, true)};
  product.is_sparse = is_sparse;
  product.saturates = of_d == Element::s32 && d.take("satfinite");
  if (of_d == Element::f64) {
    product.rounding = static_cast<Rounding>(std::max(d.take_one_of(kRoundings), 0));
  }
  if (of_a == Element::b1) {
    product.counts_differences = d.require_one_of("and xor") == 1;
    d.require_one_of("popc");
  }
  product.d.registers =
      d.destinations(d.term(0), product.d.register_count, product.d.register_type());
  std::size_t position = 1;
  for (Fragment* input : {&product.a, &product.b, &product.c})
    input->registers = d.sources(d.term(position++), input->register_count, input->register_type());
  const Operand metadata = is_sparse ? d.source(4, kB32) : Operand{};
  const Operand selector = is_sparse ? d.source(5, kB32) : Operand{};
  if (wmma) d.require_one_of("mma");
  emit_whole_warp_meeting(d);
  emit_with_details(d, multiply_matrices, {metadata, selector}, std::move(product));
}

}  // namespace cudrive::sim::engine
