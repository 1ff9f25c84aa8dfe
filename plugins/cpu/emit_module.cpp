#include "compile.hpp"
#include "emit.hpp"

#include <llvm/IR/Module.h>

namespace cubist::cpu {

using namespace sdk;

namespace {

// The parameters of RunCubes. The inner function has these, then the context, then the addresses
// of the global roots; as its parameters, pointers can be declared not to alias.
enum Parameter : std::uint8_t {
  arguments,
  scratch,
  x_begin,
  x_end,
  y,
  z,
  streams,
  context,
  first_global
};

llvm::Function* declare(llvm::Module& module, const char* name, std::size_t parameter_count) {
  Builder out(module.getContext());
  std::vector<llvm::Type*> types(parameter_count, out.getPtrTy());
  for (const Parameter position : {x_begin, x_end, y, z, streams})
    types[position] = out.getInt32Ty();
  auto* function = llvm::Function::Create(llvm::FunctionType::get(out.getVoidTy(), types, false),
                                          llvm::Function::ExternalLinkage, name, module);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  function->addFnAttr("prefer-vector-width", "512");
  function->addFnAttr("min-legal-vector-width", "512");
  llvm::BasicBlock::Create(module.getContext(), "", function);
  return function;
}

llvm::GlobalVariable* add_constant(llvm::Module& module, llvm::Constant* value, const char* name) {
  // The module owns it.
  return new llvm::GlobalVariable(module, value->getType(), true, llvm::GlobalValue::PrivateLinkage,
                                  value, name);
}

llvm::Value* offset(Builder& out, llvm::Value* address, std::uint64_t bytes) {
  return out.CreateConstGEP1_64(out.getInt8Ty(), address, bytes);
}

std::vector<llvm::Value*> root_addresses(const Reader& kernel, Builder& out,
                                         llvm::Function& cubes) {
  std::vector<llvm::Value*> addresses;
  unsigned next_global = first_global;
  for (const cubist_root& root : kernel.roots()) {
    if (root.space == CUBIST_SPACE_GLOBAL) {
      if ((root.flags & CUBIST_ROOT_UNALIASED) != 0)
        cubes.addParamAttr(next_global, llvm::Attribute::NoAlias);
      addresses.push_back(cubes.getArg(next_global++));
    } else if (root.space == CUBIST_SPACE_SHARED) {
      addresses.push_back(offset(out, cubes.getArg(scratch), root.offset));
    } else if (root.space == CUBIST_SPACE_LOCAL) {
      addresses.push_back(
          offset(out, cubes.getArg(context), std::uint64_t{root.offset} * kernel->plane_dim));
    } else {
      const llvm::ArrayRef bytes(static_cast<const std::uint8_t*>(root.data), root.size);
      auto* table = add_constant(*cubes.getParent(),
                                 llvm::ConstantDataArray::get(out.getContext(), bytes), "table");
      table->setAlignment(llvm::Align(root.align));
      addresses.push_back(table);
    }
  }
  return addresses;
}

/// Gives the size of the context.
std::uint64_t define_cubes(const Reader& kernel, llvm::Function& cubes) {
  cubes.setLinkage(llvm::Function::InternalLinkage);
  for (const Parameter own : {arguments, scratch, context})
    cubes.addParamAttr(own, llvm::Attribute::NoAlias);
  cubes.addDereferenceableParamAttr(arguments, std::max(kernel->argument_bytes, 1U));

  Builder out(&cubes.getEntryBlock());
  std::vector<llvm::Value*> roots = root_addresses(kernel, out, cubes);
  auto* top = llvm::BasicBlock::Create(out.getContext(), "cube", &cubes);
  out.CreateBr(top);
  out.SetInsertPoint(top);
  llvm::PHINode* x = out.CreatePHI(out.getInt32Ty(), 2);
  x->addIncoming(cubes.getArg(x_begin), &cubes.getEntryBlock());

  const std::uint64_t local_bytes =
      std::max(local_stride(kernel) * kernel->plane_count,
               std::uint64_t{kernel->local_bytes} * kernel->plane_dim);
  Frame frame(kernel, out,
              {.arguments = cubes.getArg(arguments),
               .context = cubes.getArg(context),
               .cube_id = {x, cubes.getArg(y), cubes.getArg(z)},
               .streams = out.CreateIsNotNull(cubes.getArg(streams)),
               .roots = std::move(roots)},
              local_bytes);
  emit_cube(frame);

  llvm::Value* next = out.CreateAdd(x, out.getInt32(1));
  x->addIncoming(next, out.GetInsertBlock());
  llvm::BasicBlock* done = frame.block();
  out.CreateCondBr(out.CreateICmpNE(next, cubes.getArg(x_end)), top, done);
  Builder(done).CreateRetVoid();
  return frame.context_bytes();
}

}  // namespace

void emit_module(const Reader& kernel, llvm::Module& module) {
  llvm::Function* run = declare(module, run_symbol, context);
  Builder out(&run->getEntryBlock());
  std::vector<llvm::Value*> passed;
  for (llvm::Argument& parameter : run->args()) passed.push_back(&parameter);
  const std::uint64_t shared_bytes = llvm::alignTo(kernel->shared_bytes, scratch_alignment);
  passed.push_back(offset(out, run->getArg(scratch), shared_bytes));
  for (const cubist_root& root : kernel.roots()) {
    if (root.space != CUBIST_SPACE_GLOBAL) continue;
    passed.push_back(
        out.CreateLoad(out.getPtrTy(), offset(out, run->getArg(arguments), root.offset)));
  }
  llvm::Function* cubes = declare(module, "cubist_cubes", passed.size());
  out.CreateCall(cubes, passed);
  out.CreateRetVoid();

  const std::uint64_t scratch_bytes = shared_bytes + define_cubes(kernel, *cubes);
  add_constant(module, out.getInt64(scratch_bytes), scratch_bytes_symbol)
      ->setLinkage(llvm::GlobalValue::ExternalLinkage);
}

}  // namespace cubist::cpu
