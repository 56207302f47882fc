// What triage found, on the page of a result.
#pragma once

#include "nightly/dashboard/page.h"

// The findings and the reproducer, of which the row may have either or neither.
void emit_findings(Page *page, const Row *row);
