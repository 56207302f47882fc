#include "tank/mlir/module_shim.h"

#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/SourceMgr.h>
#include <mlir/AsmParser/AsmParser.h>
#include <mlir/AsmParser/AsmParserState.h>
#include <mlir/CAPI/IR.h>
#include <mlir/Dialect/Func/Extensions/InlinerExtension.h>
#include <mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h>
#include <mlir/IR/DialectResourceBlobManager.h>
#include <mlir/IR/Verifier.h>
#include <mlir/Parser/Parser.h>

void shim_register_extensions(MlirDialectRegistry registry) {
  mlir::func::registerInlinerExtension(*unwrap(registry));
  mlir::tensor::registerInferTypeOpInterfaceExternalModels(*unwrap(registry));
}

// A copy has the terminator that text needs and the alignment that bytecode needs. Resources point
// into it, and keep it alive.
static std::shared_ptr<llvm::SourceMgr> copy_source(const char *name, const void *data,
                                                    size_t size) {
  auto source = std::make_shared<llvm::SourceMgr>();
  llvm::StringRef bytes(static_cast<const char *>(data), size);
  source->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(bytes, name), llvm::SMLoc());
  return source;
}

MlirModule shim_parse(MlirContext context, const char *name, const void *data, size_t size) {
  auto source = copy_source(name, data, size);
  return wrap(mlir::parseSourceFile<mlir::ModuleOp>(source, unwrap(context)).release());
}

void shim_verify_by_position(MlirContext context, const char *name, const void *data, size_t size) {
  auto source = copy_source(name, data, size);
  mlir::OwningOpRef<mlir::ModuleOp> top =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(unwrap(context)));
  mlir::ParserConfig config(unwrap(context), /*verifyAfterParse=*/false);
  mlir::AsmParserState state;
  if (mlir::failed(mlir::parseAsmSourceFile(*source, top->getBody(), config, &state))) return;
  for (const auto &definition : state.getOpDefs()) {
    auto [line, column] = source->getLineAndColumn(definition.loc.Start);
    definition.op->setLoc(mlir::FileLineColLoc::get(unwrap(context), name, line, column));
  }
  (void)mlir::verify(*top);
}

const void *shim_resource_data(MlirAttribute attribute, size_t *out_size) {
  auto resource = llvm::cast<mlir::DenseResourceElementsAttr>(unwrap(attribute));
  const mlir::AsmResourceBlob *blob = resource.getRawHandle().getBlob();
  if (!blob) return nullptr;
  *out_size = blob->getData().size();
  return blob->getData().data();
}

size_t shim_bit_width(MlirType element) {
  mlir::Type type = unwrap(element);
  if (auto complex = llvm::dyn_cast<mlir::ComplexType>(type))
    return 2 * shim_bit_width(wrap(complex.getElementType()));
  return type.isIntOrFloat() ? type.getIntOrFloatBitWidth()
                             : mlir::IndexType::kInternalStorageBitWidth;
}

void shim_bypass_copies(MlirOperation root) {
  unwrap(root)->walk([](mlir::Operation *op) {
    if (!mlir::OpTrait::hasElementwiseMappableTraits(op) || op->getNumResults() != 1 ||
        !llvm::isa<mlir::RankedTensorType>(op->getResult(0).getType()))
      return;
    llvm::SmallVector<mlir::Attribute> no_constants(op->getNumOperands());
    llvm::SmallVector<mlir::OpFoldResult> folded;
    if (mlir::failed(op->fold(no_constants, folded)) || folded.empty()) return;
    if (auto original = llvm::dyn_cast<mlir::Value>(folded[0])) {
      op->getResult(0).replaceAllUsesWith(original);
      op->erase();
    }
  });
}
