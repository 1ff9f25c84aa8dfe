#include "compile.hpp"
#include "emit.hpp"
#include "target.hpp"

#include <llvm/IR/DIBuilder.h>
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

/// Builds the loops over a run of cubes.
class CubeLoops {
 public:
  CubeLoops(const Reader& kernel, Builder& out, Inputs inputs)
      : kernel_(kernel),
        out_(out),
        inputs_(std::move(inputs)),
        strides_(kernel),
        schedule_(kernel, strides_) {}

  /// Gives the size of the context.
  std::uint64_t run(llvm::Value* first, llvm::Value* end) {
    if (!schedule_.goes_by_rows()) {
      count_up(out_, first, end, [&](llvm::Value* x) { with_frame(x, nullptr, emit_cube); });
    } else if (schedule_.interior() == nullptr) {
      by_rows(first, end, emit_cube);
    } else {
      around_edges(first, end);
    }
    return context_bytes_;
  }

 private:
  using Emit = std::function<void(Frame&)>;

  void with_frame(llvm::Value* x, llvm::Value* row, const Emit& emit) {
    Inputs own = inputs_;
    own.cube_id[0] = x;
    own.row = row;
    Frame frame(kernel_, out_, std::move(own), strides_, schedule_);
    emit(frame);
    context_bytes_ = std::max(context_bytes_, frame.context_bytes());
  }

  void by_rows(llvm::Value* first, llvm::Value* end, const Emit& emit) {
    const std::uint32_t rows = kernel_->plane_count / schedule_.row_planes();
    count_up(out_, out_.getInt32(0), out_.getInt32(rows), [&](llvm::Value* row) {
      count_up(out_, first, end, [&](llvm::Value* x) { with_frame(x, row, emit); });
    });
  }

  /// Cubes are put off until one of the other kind comes, or the end.
  void around_edges(llvm::Value* first, llvm::Value* end) {
    llvm::Value* put_off_from = out_.CreateAlloca(out_.getInt32Ty());
    llvm::Value* last_kind = out_.CreateAlloca(out_.getInt1Ty());
    out_.CreateStore(first, put_off_from);
    out_.CreateStore(out_.getFalse(), last_kind);
    count_up(out_, first, out_.CreateAdd(end, out_.getInt32(1)), [&](llvm::Value* x) {
      llvm::Value* is_past = out_.CreateICmpEQ(x, end);
      with_frame(out_.CreateSelect(is_past, first, x), nullptr, [&](Frame& frame) {
        llvm::Value* is_interior = emit_interior_test(frame);
        llvm::Value* was_interior = out_.CreateLoad(out_.getInt1Ty(), last_kind);
        out_.CreateStore(is_interior, last_kind);
        llvm::Value* changes =
            out_.CreateAnd(out_.CreateXor(is_interior, was_interior), out_.CreateICmpNE(x, first));
        frame.when(out_.CreateOr(changes, is_past), [&] {
          llvm::Value* from = out_.CreateLoad(out_.getInt32Ty(), put_off_from);
          out_.CreateStore(x, put_off_from);
          frame.when(was_interior, [&] { by_rows(from, x, emit_interior); });
          frame.when(out_.CreateNot(was_interior), [&] { by_rows(from, x, emit_edge); });
        });
      });
    });
  }

  const Reader& kernel_;
  Builder& out_;
  Inputs inputs_;
  Strides strides_;
  Schedule schedule_;
  std::uint64_t context_bytes_ = 0;
};

/// Gives the size of the context.
std::uint64_t define_cubes(const Reader& kernel, const cubist_target& target,
                           llvm::Function& cubes) {
  // The linker drops an internal function's name, which a profiler needs.
  if (cubes.getSubprogram() == nullptr) cubes.setLinkage(llvm::Function::InternalLinkage);
  for (const Parameter own : {arguments, scratch, context})
    cubes.addParamAttr(own, llvm::Attribute::NoAlias);
  cubes.addDereferenceableParamAttr(arguments, std::max(kernel->argument_bytes, 1U));

  Builder out(&cubes.getEntryBlock());
  std::vector<llvm::Value*> roots = root_addresses(kernel, out, cubes);
  CubeLoops loops(kernel, out,
                  {.arguments = cubes.getArg(arguments),
                   .context = cubes.getArg(context),
                   .cube_id = {nullptr, cubes.getArg(y), cubes.getArg(z)},
                   .streams = out.CreateIsNotNull(cubes.getArg(streams)),
                   .isa = details_of(target).isa,
                   .has_byte_dots = kernel->plane_dim >= 16 && details_of(target).has_byte_dots,
                   .roots = std::move(roots)});
  const std::uint64_t context_bytes = loops.run(cubes.getArg(x_begin), cubes.getArg(x_end));
  out.CreateRetVoid();
  return context_bytes;
}

void add_debug_info(llvm::Function& cubes, std::string_view name) {
  llvm::Module& module = *cubes.getParent();
  module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
  llvm::DIBuilder info(module);
  llvm::DIFile* file = info.createFile("cubist", "");
  info.createCompileUnit(llvm::dwarf::DW_LANG_C, file, "Cubist", true, "", 0);
  cubes.setSubprogram(info.createFunction(
      file, name, "", file, 0, info.createSubroutineType(info.getOrCreateTypeArray({})), 0,
      llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition));
  info.finalize();
}

}  // namespace

llvm::GlobalVariable* add_constant(llvm::Module& module, llvm::Constant* value, const char* name) {
  // The module owns it.
  return new llvm::GlobalVariable(module, value->getType(), true, llvm::GlobalValue::PrivateLinkage,
                                  value, name);
}

void count_up(Builder& out, llvm::Value* first, llvm::Value* end,
              const std::function<void(llvm::Value*)>& body) {
  llvm::Function* function = out.GetInsertBlock()->getParent();
  auto* top = llvm::BasicBlock::Create(out.getContext(), "", function);
  llvm::BasicBlock* before = out.CreateBr(top)->getParent();
  out.SetInsertPoint(top);
  llvm::PHINode* index = out.CreatePHI(out.getInt32Ty(), 2);
  body(index);
  llvm::Value* next = out.CreateAdd(index, out.getInt32(1));
  index->addIncoming(first, before);
  index->addIncoming(next, out.GetInsertBlock());
  auto* after = llvm::BasicBlock::Create(out.getContext(), "", function);
  out.CreateCondBr(out.CreateICmpNE(next, end), top, after);
  out.SetInsertPoint(after);
}

void note_location(Frame& frame, const Op& op) {
  llvm::DISubprogram* function = frame.out.GetInsertBlock()->getParent()->getSubprogram();
  if (function == nullptr || op.line == 0) return;
  llvm::LLVMContext& owner = frame.out.getContext();
  auto* scope =
      llvm::DILexicalBlockFile::get(owner, function, llvm::DIFile::get(owner, op.file, ""), 0);
  frame.out.SetCurrentDebugLocation(llvm::DILocation::get(owner, op.line, 0, scope));
}

void emit_module(const Reader& kernel, const cubist_target& target, llvm::Module& module) {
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
  // A profiler shows this name.
  llvm::Function* cubes = declare(module, kernel.identifier().c_str(), passed.size());
  if (details_of(target).options.has_debug_info) add_debug_info(*cubes, kernel->name);
  out.CreateCall(cubes, passed);
  out.CreateRetVoid();

  const std::uint64_t scratch_bytes = shared_bytes + define_cubes(kernel, target, *cubes);
  add_constant(module, out.getInt64(scratch_bytes), scratch_bytes_symbol)
      ->setLinkage(llvm::GlobalValue::ExternalLinkage);
}

}  // namespace cubist::cpu
