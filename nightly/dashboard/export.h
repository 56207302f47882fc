// The dashboard as static files: the front page, and whatever can be reached from it.
#pragma once

#include "tank/base/error.h"

// Writes the dashboard of the tank at `tank` as static files, with index.html as the front page.
MUST_CHECK Error *report_html(const char *tank, const char *directory);
