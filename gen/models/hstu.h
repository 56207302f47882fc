// The graph of the HSTU ranker in MLPerf's DLRMv3, with the names and arithmetic of DlrmHSTU in
// meta-recsys/generative-recommenders.
#pragma once

#include "gen/models/model.h"

// A user's history, and the candidates to rank for that user, are each a jagged list of events.
typedef enum { LIST_HISTORY, LIST_CANDIDATES, LIST_COUNT } List;

// The inputs are `users`, then these for each list, and then `history_actions`.
enum { EVENT_ITEMS, EVENT_CATEGORIES, EVENT_TIMES, EVENT_OFFSETS, EVENT_INPUT_COUNT };

enum { HSTU_ACTION_BITS = 5 };

typedef struct {
  int64_t users, items, categories;  // The rows of the tables.
  int64_t dim, heads, head_dim, layers;
  int64_t longest[LIST_COUNT];  // For one user.
} Hstu;

// Declares the inputs, and the outputs `probability`, `logits` and `user_embeddings`, each with a
// row for each candidate.
void hstu_build(Model *model, const Hstu *hstu);
