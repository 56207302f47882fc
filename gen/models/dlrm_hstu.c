// The family dlrm-hstu: its settings and its cases.
#include "gen/models/hstu.h"

enum {
  MAX_DIM = 2048,  // The time buckets end at the tables' width, and there are no more than this.
  MAX_EVENTS = 1 << 14,  // In one user's list.
  MAX_USERS = 1 << 10,   // In one case.
  DAY_SECONDS = 24 * 60 * 60,
};

// The defaults are DLRMv3's own, but for the length of the lists.
static Error *read_settings(const DocNode *spec, Hstu *hstu) {
  const struct {
    const char *key;
    int64_t *value, usual, min, max;
  } settings[] = {
      {"users", &hstu->users, 0, 1, MAX_ROWS},
      {"items", &hstu->items, 0, 1, MAX_ROWS},
      {"categories", &hstu->categories, 128, 1, MAX_ROWS},
      {"dim", &hstu->dim, 512, 2, MAX_DIM},
      {"heads", &hstu->heads, 4, 1, MAX_PARTS},
      {"head_dim", &hstu->head_dim, 128, 1, MAX_DIM},
      {"layers", &hstu->layers, 5, 1, MAX_PARTS},
      {"max_history", &hstu->longest[LIST_HISTORY], 256, 1, MAX_EVENTS},
      {"max_candidates", &hstu->longest[LIST_CANDIDATES], 32, 1, MAX_EVENTS},
  };
  Error *err = NULL;
  for (size_t i = 0; !err && i < COUNT_OF(settings); i++) {
    *settings[i].value = settings[i].usual;
    err = document_integer(document_get(spec, settings[i].key), settings[i].min, settings[i].max,
                           settings[i].value);
  }
  return err;
}

// ---- Cases

typedef struct {
  Arena *arena;
  const Hstu *hstu;
  Random random;
  size_t batch;
  int64_t *clocks;  // For each user, the time of the latest event.
} Sample;

static int64_t *add_input(const Sample *sample, size_t count, Tensor *out_input) {
  int64_t *elements = arena_alloc(sample->arena, count, sizeof *elements);
  *out_input = (Tensor){DTYPE_I64, SHAPE((int64_t)count), elements};
  return elements;
}

static void draw_ids(Sample *sample, size_t count, int64_t rows, Tensor *out_input) {
  int64_t *ids = add_input(sample, count, out_input);
  // The table's last row is where faults in bounds show.
  for (size_t i = 0; i < count; i++)
    ids[i] = i ? random_between(&sample->random, 0, rows - 1) : rows - 1;
}

// `lengths` has a number for each user. Most events follow within minutes, and a few after hours.
static Error *draw_events(Sample *sample, List list, const DocNode *lengths, Tensor *out_inputs) {
  DocItems given = document_list(lengths);
  if (given.count != sample->batch)
    return document_error(lengths, "there are %zu histories, but candidates for %zu users",
                          sample->batch, given.count);
  int64_t *offsets = add_input(sample, sample->batch + 1, &out_inputs[EVENT_OFFSETS]);
  for (size_t user = 0; user < sample->batch; user++) {
    Error *err =
        document_integer(&given.items[user], 0, sample->hstu->longest[list], &offsets[user + 1]);
    if (err) return err;
    offsets[user + 1] += offsets[user];
  }
  size_t count = (size_t)offsets[sample->batch];
  draw_ids(sample, count, sample->hstu->items, &out_inputs[EVENT_ITEMS]);
  draw_ids(sample, count, sample->hstu->categories, &out_inputs[EVENT_CATEGORIES]);
  int64_t *times = add_input(sample, count, &out_inputs[EVENT_TIMES]);
  for (size_t user = 0; user < sample->batch; user++)
    for (int64_t i = offsets[user]; i < offsets[user + 1]; i++)
      times[i] = sample->clocks[user] += random_zipf(&sample->random, DAY_SECONDS / 2);
  return NULL;
}

static Error *sample_case(Model *model, const void *context, const DocNode *spec_case,
                          Random random, Tensor *out_inputs) {
  const DocNode *lengths[LIST_COUNT] = {document_get(spec_case, "history"),
                                        document_get(spec_case, "candidates")};
  Sample sample = {model->arena, context, random, document_list(lengths[LIST_HISTORY]).count};
  if (!sample.batch || sample.batch > MAX_USERS || !lengths[LIST_CANDIDATES])
    return document_error(spec_case,
                          "a case needs `history` and `candidates`, each with a length for each of "
                          "1 to %d users",
                          MAX_USERS);
  draw_ids(&sample, sample.batch, sample.hstu->users, out_inputs++);
  sample.clocks = arena_alloc(model->arena, sample.batch, sizeof *sample.clocks);
  for (size_t user = 0; user < sample.batch; user++)
    sample.clocks[user] = random_between(&sample.random, 0, 30 * DAY_SECONDS);
  for (List list = 0; list < LIST_COUNT; list++) {
    Error *err = draw_events(&sample, list, lengths[list], &out_inputs[list * EVENT_INPUT_COUNT]);
    if (err) return err;
  }
  draw_ids(&sample, shape_count(&out_inputs[EVENT_ITEMS].shape), 1 << HSTU_ACTION_BITS,
           &out_inputs[LIST_COUNT * EVENT_INPUT_COUNT]);
  return NULL;
}

static Error *generate(Arena *arena, const Spec *spec, const GenOptions *options,
                       Artifact *artifact) {
  Model model;
  Hstu hstu;
  Error *err;
  if ((err = model_open(arena, spec, options, artifact, &model)) ||
      (err = model_read_precision(&model, KEYS("none"))) ||
      (err = read_settings(model.spec, &hstu)))
    return err;
  hstu_build(&model, &hstu);
  long long history = hstu.longest[LIST_HISTORY], candidates = hstu.longest[LIST_CANDIDATES];
  Sampler sampler = {
      .default_cases = arena_printf(
          arena, "[{name: jagged, history: [%lld, 0, %lld], candidates: [1, %lld, 1]}]", history,
          history / 3, candidates),
      .keys = KEYS(CASE_KEYS, "history", "candidates"),
      .sample = sample_case,
      .context = &hstu,
  };
  return model_finish(&model, &sampler);
}

const Family dlrm_hstu_family = {
    "dlrm-hstu",
    KEYS("users", "items"),
    KEYS(MODEL_KEYS, "dtype", "categories", "dim", "heads", "head_dim", "layers", "max_history",
         "max_candidates"),
    generate,
};
