// Changes, as cards. Those with a likely common cause share one: the same kind of change on the
// same target, between the same two runs.
#pragma once

#include "nightly/dashboard/parts.h"

enum { MAX_CARD_CHANGES = 400 };

// Query this slice. It has one more change than is shown, so that the page can tell whether there
// are more.
#define CARD_SLICE ((Slice){0, MAX_CARD_CHANGES + 1})

// For cards.html.
void add_cards(Page *page, View *view, Changes changes);
