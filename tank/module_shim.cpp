#include "tank/module_shim.h"

#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/SourceMgr.h>
#include <mlir/CAPI/IR.h>
#include <mlir/Dialect/Func/Extensions/InlinerExtension.h>
#include <mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h>
#include <mlir/IR/DialectResourceBlobManager.h>
#include <mlir/Parser/Parser.h>

void shim_register_extensions(MlirDialectRegistry registry) {
  mlir::func::registerInlinerExtension(*unwrap(registry));
  mlir::tensor::registerInferTypeOpInterfaceExternalModels(*unwrap(registry));
}

MlirModule shim_parse(MlirContext context, const char *name, const void *data, size_t size) {
  // A copy has the terminator that text needs and the alignment that bytecode needs. Resources
  // point into it, and keep it alive.
  auto source = std::make_shared<llvm::SourceMgr>();
  llvm::StringRef bytes(static_cast<const char *>(data), size);
  source->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(bytes, name), llvm::SMLoc());
  return wrap(mlir::parseSourceFile<mlir::ModuleOp>(source, unwrap(context)).release());
}

const void *shim_resource_data(MlirAttribute attribute, size_t *out_size) {
  auto resource = llvm::cast<mlir::DenseResourceElementsAttr>(unwrap(attribute));
  const mlir::AsmResourceBlob *blob = resource.getRawHandle().getBlob();
  if (!blob) return nullptr;
  *out_size = blob->getData().size();
  return blob->getData().data();
}
