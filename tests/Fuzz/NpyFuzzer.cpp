#include "FuzzSupport.h"

#include "ingot/Data/Npy.h"

llvm::Error ingot::fuzz::consume(StringRef bytes) { return parseNpy(bytes).takeError(); }
