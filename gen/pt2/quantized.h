// The products with weights of 8 and 4 bits. Their translations are in gen/pt2/aten.h.
#pragma once

// PyTorch packs int4 weights for the vector instructions of the processor that it runs on, and an
// archive does not say which those were. Like PyTorch, tank goes by ATEN_CPU_CAPABILITY, or else by
// this processor. Returns the name that it assumes for lack of that variable, or NULL.
const char *int4_assumed_capability(void);
