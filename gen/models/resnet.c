// The ResNet family, with the names and arithmetic of transformers' ResNetForImageClassification.
#include <math.h>
#include <string.h>

#include "gen/checkpoint/hub_spec.h"
#include "gen/family/settings.h"
#include "gen/models/model.h"
#include "gen/nn/convolution.h"
#include "gen/nn/norms.h"
#include "gen/nn/pooling.h"
#include "gen/nn/products.h"
#include "gen/nn/reductions.h"

#define CONFIG_KEYS                                                                       \
  "num_channels", "embedding_size", "hidden_sizes", "depths", "layer_type", "num_labels", \
      "downsample_in_first_stage", "downsample_in_bottleneck"

enum {
  MAX_STAGES = 16,
  MAX_IMAGE_SIZE = 4096,
  MAX_PIXEL_VALUES = 1 << 26,  // In one case.
  BOTTLENECK_REDUCTION = 4,
};

typedef struct {
  Model model;
  int64_t image_size, channels, stem_width, labels;
  int64_t widths[MAX_STAGES], depths[MAX_STAGES];
  size_t stage_count;
  bool has_bottlenecks;
  int halves_in_first_stage, halves_before_bottleneck;
} ResNet;

// ---- Settings, which have config.json's names and ResNetConfig's defaults.

// Leaves the list as it is if there is no such setting.
static Error *read_sizes(const json_t *config, const char *key, int64_t max, int64_t *values,
                         size_t *count) {
  const json_t *given = setting_get(config, key);
  if (!given) return NULL;
  *count = json_array_size(given);
  if (*count < 1 || *count > MAX_STAGES)
    return error_new(ERROR_INPUT, "%s must be a list of 1 to %d numbers", key, MAX_STAGES);
  for (size_t i = 0; i < *count; i++) {
    values[i] = json_integer_value(json_array_get(given, i));
    if (values[i] < 1 || values[i] > max)
      return error_new(ERROR_INPUT, "%s takes whole numbers from 1 to %lld", key, (long long)max);
  }
  return NULL;
}

static Error *read_stages(const json_t *config, ResNet *net) {
  static const int64_t widths[] = {256, 512, 1024, 2048}, depths[] = {3, 4, 6, 3};
  memcpy(net->widths, widths, sizeof widths);
  memcpy(net->depths, depths, sizeof depths);
  size_t depth_count = net->stage_count = COUNT_OF(widths);
  Error *err;
  if ((err = read_sizes(config, "hidden_sizes", MAX_WIDTH, net->widths, &net->stage_count)) ||
      (err = read_sizes(config, "depths", MAX_PARTS / MAX_STAGES, net->depths, &depth_count)))
    return err;
  if (depth_count != net->stage_count)
    return error_new(ERROR_INPUT, "there are %zu hidden_sizes, but %zu depths", net->stage_count,
                     depth_count);
  for (size_t i = 0; net->has_bottlenecks && i < net->stage_count; i++)
    if (net->widths[i] < BOTTLENECK_REDUCTION)
      return error_new(ERROR_INPUT, "a bottleneck needs hidden_sizes of at least %d",
                       BOTTLENECK_REDUCTION);
  return NULL;
}

static Error *read_config(json_t *config, ResNet *net) {
  const char *type = "resnet", *layer = "bottleneck", *activation = "relu";
  net->channels = 3;
  net->stem_width = 64;
  net->labels = 2;
  Error *err;
  if ((err = json_take(config, "{s?s s?s s?s s?b s?b}", "model_type", &type, "layer_type", &layer,
                       "hidden_act", &activation, "downsample_in_first_stage",
                       &net->halves_in_first_stage, "downsample_in_bottleneck",
                       &net->halves_before_bottleneck)))
    return err;
  if (strcmp(type, "resnet") != 0)
    return error_new(ERROR_INPUT,
                     "this is a \"%s\" model, not a ResNet; export it with torch.export and use "
                     "`tank import`",
                     type);
  if (strcmp(activation, "relu") != 0)
    return error_new(ERROR_INPUT, "hidden_act is %s, but must be relu", activation);
  net->has_bottlenecks = strcmp(layer, "bottleneck") == 0;
  if (!net->has_bottlenecks && strcmp(layer, "basic") != 0)
    return error_new(ERROR_INPUT, "layer_type is %s, but must be bottleneck or basic", layer);
  return setting_size(config, "num_channels", MAX_WIDTH, &net->channels)
 ?: setting_size(config, "embedding_size", MAX_WIDTH, &net->stem_width)
 ?: setting_size(config, "num_labels", MAX_WIDTH, &net->labels)
 ?: read_stages(config, net);
}

static Error *read_settings(ResNet *net) {
  Model *model = &net->model;
  const Checkpoint *checkpoint = model->checkpoint;
  if (!checkpoint) {
    const DocNode *config = document_get(model->spec, "config");
    return document_check_keys(config, NULL, KEYS(CONFIG_KEYS))
               ?: document_wrap(config, read_config(document_json(model->arena, config), net));
  }
  Error *err = read_config(checkpoint->config, net);
  const Tensor *bias = checkpoint_find(checkpoint, "classifier.1.bias");
  if (bias && bias->shape.rank == 1) net->labels = bias->shape.dims[0];
  return error_wrap(err, "config.json of %s", checkpoint->name);
}

// ---- The graph

static const Distribution SHIFT = {0, 0.1, true}, GAIN = {1, 0.5};

static Sliding square_windows(int64_t size, int64_t step) {
  SlidingAxis axis = {size, step, .dilation = 1, .low = size / 2, .high = size / 2};
  return (Sliding){2, {axis, axis}};
}

static const Node *per_channel(Model *model, const char *name, const Node *x, Distribution seeded) {
  return graph_widen(model->graph, model_parameter(model, name, SHAPE(dim(x, 1)), seeded));
}

// A convolution and its batch norm, whose result is still f32.
static const Node *convolve(Model *model, const char *name, const Node *x, int64_t width,
                            Sliding sliding) {
  Graph *graph = model->graph;
  const char *outer = graph_enter(graph, "%s.convolution", name);
  int64_t size = sliding.axes[0].size;
  Distribution seeded = {0, 1 / sqrt((double)(dim(x, 1) * size * size)), true};
  const Node *weight =
      model_parameter(model, "weight", SHAPE(width, dim(x, 1), size, size), seeded);
  x = graph_convolution(graph, x, (Convolution){weight, .sliding = sliding, .groups = 1});
  graph_leave(graph, outer);

  graph_enter(graph, "%s.normalization", name);
  const Node *mean = per_channel(model, "running_mean", x, SHIFT);
  const Node *variance = per_channel(model, "running_var", x, GAIN);
  const Node *gain = per_channel(model, "weight", x, GAIN);
  const Node *bias = per_channel(model, "bias", x, SHIFT);
  x = graph_batch_norm(graph, x, (Moments){mean, variance}, 1e-5);
  x = graph_scale_channels(graph, x, gain, bias);
  graph_leave(graph, outer);
  return x;
}

static const Node *activate(const Model *model, const Node *x) {
  return graph_cast(model->graph, graph_unary(model->graph, SCALAR_RELU, x), model->dtype);
}

static const Node *basic_branch(Model *model, const Node *x, int64_t width, int64_t step) {
  x = activate(model, convolve(model, "layer.0", x, width, square_windows(3, step)));
  return convolve(model, "layer.1", x, width, square_windows(3, 1));
}

static const Node *bottleneck_branch(ResNet *net, const Node *x, int64_t width, int64_t step) {
  Model *model = &net->model;
  int64_t narrow = width / BOTTLENECK_REDUCTION, first = net->halves_before_bottleneck ? step : 1;
  x = activate(model, convolve(model, "layer.0", x, narrow, square_windows(1, first)));
  x = activate(model, convolve(model, "layer.1", x, narrow, square_windows(3, step / first)));
  return convolve(model, "layer.2", x, width, square_windows(1, 1));
}

static const Node *block(ResNet *net, const Node *x, int64_t width, int64_t step) {
  Model *model = &net->model;
  Graph *graph = model->graph;
  const Node *branch = net->has_bottlenecks ? bottleneck_branch(net, x, width, step)
                                            : basic_branch(model, x, width, step);
  if (dim(x, 1) != width || step != 1)
    x = graph_cast(graph, convolve(model, "shortcut", x, width, square_windows(1, step)),
                   model->dtype);
  return activate(model, graph_binary(graph, SCALAR_ADD, branch, graph_widen(graph, x)));
}

static const Node *stem(ResNet *net, const Node *x) {
  Model *model = &net->model;
  const char *outer = graph_enter(model->graph, "embedder");
  x = activate(model, convolve(model, "embedder", x, net->stem_width, square_windows(7, 2)));
  Sliding pool = square_windows(3, 2);
  x = graph_max_pool(model->graph, x, &pool).values;
  graph_leave(model->graph, outer);
  return x;
}

static const Node *classify(ResNet *net, const Node *x) {
  Model *model = &net->model;
  Graph *graph = model->graph;
  const char *outer = graph_enter(graph, "pooler");
  x = graph_cast(graph, graph_mean(graph, graph_widen(graph, x), axes_between(2, 4)), model->dtype);
  graph_leave(graph, outer);
  graph_enter(graph, "classifier.1");
  Distribution seeded = {0, 1 / sqrt((double)dim(x, 1)), true};
  const Node *weight = model_parameter(model, "weight", SHAPE(net->labels, dim(x, 1)), seeded);
  x = graph_linear(graph, x, weight, model_parameter(model, "bias", SHAPE(net->labels), SHIFT));
  graph_leave(graph, outer);
  return x;
}

static void build(ResNet *net) {
  Graph *graph = net->model.graph;
  Shape shape = SHAPE(size_symbol(graph, "batch", 1, SIZE_LIMIT), net->channels, net->image_size,
                      net->image_size);
  const Node *x = stem(net, graph_input(graph, "pixel_values", net->model.dtype, shape));
  for (size_t stage = 0; stage < net->stage_count; stage++) {
    for (int i = 0; i < net->depths[stage] && !graph->error; i++) {
      const char *outer = graph_enter(graph, "encoder.stages.%zu.layers.%d", stage, i);
      bool halves = i == 0 && (stage > 0 || net->halves_in_first_stage);
      x = block(net, x, net->widths[stage], halves ? 2 : 1);
      graph_leave(graph, outer);
    }
  }
  graph_output(graph, "logits", classify(net, x));
}

// ---- Cases

// Discs of random colours lie over each other, under a little grain. A trained network answers to
// their edges, whereas it gives nearly the same logits for any picture of pure noise.
static void draw_image(const ResNet *net, Random random, size_t first, void *data) {
  enum { DISCS = 24 };
  int64_t size = net->image_size;
  for (uint64_t disc = 0; disc <= DISCS; disc++) {
    Random own = random_numbered(random, disc);
    int64_t across = random_between(&own, 0, size), down = random_between(&own, 0, size);
    int64_t radius = disc ? random_between(&own, 0, size / 3) : 2 * size;
    for (int64_t channel = 0, i = 0; channel < net->channels; channel++) {
      double colour = random_normal(&own);
      for (int64_t y = -down; y < size - down; y++)
        for (int64_t x = -across; x < size - across; x++, i++)
          if (x * x + y * y <= radius * radius)
            dtype_store_f64(net->model.dtype, data, first + (size_t)i,
                            colour + (random_unit(&own) - 0.5) / 4);
    }
  }
}

static Error *sample_case(Model *model, const void *context, const DocNode *spec_case,
                          Random random, Tensor *out_inputs) {
  const ResNet *net = context;
  int64_t batch = 1, area = net->channels * net->image_size * net->image_size;
  Error *err = document_integer(document_get(spec_case, "batch"), 1, MAX_BATCH, &batch);
  if (err) return err;
  if (batch > MAX_PIXEL_VALUES / area)
    return document_error(spec_case, "a case may hold at most %d pixel values", MAX_PIXEL_VALUES);
  *out_inputs =
      (Tensor){model->dtype, SHAPE(batch, net->channels, net->image_size, net->image_size)};
  void *data;
  err = tensor_alloc(model->arena, out_inputs, &data);
  for (int64_t i = 0; !err && i < batch; i++)
    draw_image(net, random_numbered(random, (uint64_t)i), (size_t)(i * area), data);
  return err;
}

static Error *generate(Arena *arena, const Spec *spec, const GenOptions *options,
                       Artifact *artifact) {
  ResNet net = {.image_size = 224};
  Model *model = &net.model;
  Error *err;
  if ((err = model_open(arena, spec, options, artifact, model)) ||
      (err = model_read_precision(model, KEYS("none"))) ||
      (err = document_integer(document_get(model->spec, "image_size"), 1, MAX_IMAGE_SIZE,
                              &net.image_size)) ||
      (err = model_open_source(model, spec)) || (err = read_settings(&net)))
    return err;
  build(&net);
  Sampler sampler = {
      .default_cases = "[{name: single, batch: 1}, {name: pair, batch: 2}]",
      .keys = KEYS(CASE_KEYS, "batch"),
      .sample = sample_case,
      .context = &net,
  };
  return model_finish(model, &sampler);
}

const Family resnet_family = {
    .name = "resnet",
    .optional_keys = KEYS(MODEL_KEYS, SOURCE_KEYS, "dtype", "image_size"),
    .generate = generate,
    .fingerprint = hub_fingerprint,
    .path_keys = KEYS("folder"),
};
