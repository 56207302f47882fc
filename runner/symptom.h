// Tells failures apart by what a result shows of them.
#pragma once

#include "runner/run.h"

// Whether a word of a message may differ between runs, as numbers, addresses and paths do. Names
// such as f16 do not.
bool symptom_word_may_vary(const char *word, size_t length);

// Whether two failures look like one fault. They have the same status. Mismatches have the same
// wrong kernel, or the same step and output and errors of much the same size. Others have messages
// whose first lines differ only in words that may vary.
bool results_fail_alike(const Result *a, const Result *b);
