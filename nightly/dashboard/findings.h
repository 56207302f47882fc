// What triage found, on the page of a result.
#pragma once

#include "nightly/dashboard/parts.h"

// "findings", for findings.html.
void add_findings(Page *page, View *view, const Row *row);
