#include "ir/interface.hpp"
#include "ir/rewriter.hpp"

namespace cubist::ir {
namespace {

class Packer : public Rewriter {
 public:
  Packer(Kernel& rewritten, const Packing& packing) : Rewriter(rewritten), packing_(packing) {}

 private:
  void visit(Op op) override {
    if (op.code == CoreOp::parameter) return replace(op.result(), read(op));
    if (sdk::is_tensor_copy(op.code)) {
      const Field address = *kernel.roots[op.attribute("tensor_root")].address;
      auto form = form_in<cubist_tensor_form>(op.attribute("tensor"));
      const Parameter& parameter = kernel.interface->parameters[address.parameter];
      const auto first = static_cast<u8>(parameter.passed_axis(0));
      form.axes = packing_.find({address.parameter, Part::extent, first})->offset;
      op.attribute("tensor") = to_attribute(form);
    }
    keep(std::move(op));
  }

  Value read(const Op& op) {
    const Packing::Place& place = *packing_.find(Field::from(op.attribute("field")));
    const Type wanted = type(op.result());
    if (wanted.is_base() && !wanted.is_bool()) {
      return emit(Opcode::argument, wanted, {},
                  {place.offset, wanted == place.type ? 0 : place.max});
    }
    const Value word = emit(Opcode::argument, Scalar::u32, {}, {place.offset});
    if (wanted.is_bool()) return with(Opcode::ne, word, 0);
    if (wanted.is_integer()) return convert(word, wanted.scalar);
    return bitcast(convert(word, integer(wanted.bits(), false)), wanted.scalar);
  }

  const Packing& packing_;
};

}  // namespace

void pack_parameters(Kernel& kernel) {
  if (!kernel.interface) return;
  const Packing packing(*kernel.interface);
  Packer(kernel, packing).run();
  for (Root& root : kernel.roots) {
    if (root.address) root.offset = packing.find(*root.address)->offset;
    root.address.reset();
  }
  kernel.argument_bytes = packing.bytes();
  kernel.interface.reset();
}

}  // namespace cubist::ir
