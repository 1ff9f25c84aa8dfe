#include "ir/fingerprint.hpp"

#include "ir/interface_text.hpp"

namespace cubist::ir {
namespace {

// Each struct is taken apart by a structured binding, so that a new field cannot be forgotten.
class Packer {
 public:
  explicit Packer(const Kernel& kernel) : types_(kernel.types), numbers_(kernel.types.size()) {
    const auto& [name, cube_dim, cluster_dim, plane_dim, interface, argument_bytes, features, roots,
                 variables, types, body, strings] = kernel;
    add_text(name);
    add_text(interface ? print_interface(*interface) : "");
    add(cube_dim, cluster_dim, plane_dim, argument_bytes, features, roots.size(), variables.size());
    for (const auto& [space, size, align, offset, address, is_read_only, is_unaliased, data] :
         roots) {
      add(space, size, align, offset, address.value_or(Field()), is_read_only, is_unaliased);
      add_text({reinterpret_cast<const char*>(data.data()), data.size()});
    }
    for (const Type type : variables) add_type(type);
    add_region(body);
  }

  std::string bytes;

 private:
  template <class... Plain>
  void add(const Plain&... values) {
    static_assert((std::has_unique_object_representations_v<Plain> && ...));
    (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  }

  void add_type(Type type) {
    add(type.scalar, type.lanes);
    if (type.is_block()) add(type.rows, type.columns);
  }

  void add_text(std::string_view text) {
    add(text.size());
    bytes += text;
  }

  /// Values are numbered in order, as in the text.
  void define(const Values& values) {
    add(values.size());
    for (const Value value : values) {
      numbers_[value] = next_number_++;
      add_type(types_[value]);
    }
  }

  void use(const Values& values) {
    add(values.size());
    for (const Value value : values) add(numbers_[value]);
  }

  void add_region(const Region& region) {
    const auto& [parameters, ops, yields] = region;
    define(parameters);
    add(ops.size());
    for (const auto& [code, operands, results, attributes, regions, location, precision, text] :
         ops) {
      add(code, attributes, location.line, precision, regions.size());
      add_text(location.file);
      add_text(text);
      define(results);
      use(operands);
      for (const Region& inner : regions) add_region(inner);
    }
    use(yields);
  }

  const std::vector<Type>& types_;
  std::vector<u32> numbers_;
  u32 next_number_ = 0;
};

}  // namespace

std::string fingerprint(const Kernel& kernel) { return Packer(kernel).bytes; }

}  // namespace cubist::ir
