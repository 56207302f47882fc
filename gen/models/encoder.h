// The graph of BERT, with the names and arithmetic of transformers' BertModel.
#pragma once

#include "gen/models/model.h"

typedef enum { HEAD_POOLER, HEAD_MEAN, HEAD_CLASSIFIER, HEAD_NONE } Head;

typedef struct {
  int64_t vocabulary, positions, token_types;
  int64_t hidden, layers, heads, intermediate, labels;
  double epsilon;
  Scalar activation;
  Head head;
} Encoder;

// Declares the inputs (input_ids, attention_mask, token_type_ids) and the head's outputs.
void encoder_build(Model *model, const Encoder *encoder);
