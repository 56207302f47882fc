// A Vulkan layer that damages one chosen shader, as a faulty driver would. It takes its orders from
// the environment:
//
//     FAULT_SHADER    a SPIR-V file: the shader to damage
//     FAULT_SITE      a number, which picks one of that shader's instructions to replace
//     FAULT_REPLACEMENT  or a SPIR-V file to put in its place
//     FAULT_TURNS     a file that counts the shader's appearances, of which every other is spared
//     FAULT_FUNCTION  in place of those, a GLSL.std.450 instruction that is wrong in every shader
//     FAULT_AFTER     or a number of dispatches with work in them, after which all are dropped
//     FAULT_QUERIES   or anything, and no query is ever answered
//     FAULT_BARRIERS  or anything, and all barriers are dropped
//     FAULT_OPCODE    or a SPIR-V opcode, whose results are doubled in every shader
//
// With FAULT_OPCODE:
//
//     FAULT_WIDTH     only where the result's elements have this many bits
//     FAULT_EXTENDED  for OpExtInst, only this GLSL.std.450 instruction
//     FAULT_EFFECT    `crash` or `refuse` the shaders that have it, in place of a wrong result
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/layer/chain.h"

enum { HEADER_BOUND = 3, HEADER_WORDS = 5, MAX_SHADER_WORDS = 1 << 20 };

// From the SPIR-V specification, and from that of its GLSL.std.450 instructions.
enum {
  OP_EXTENDED = 12,
  OP_TYPE_INT = 21,
  OP_TYPE_FLOAT = 22,
  OP_TYPE_VECTOR = 23,
  OP_STORE = 62,
  OP_IADD = 128,
  OP_FADD = 129,
  OP_FSUB = 131,
  OP_FMUL = 133,
  OP_FDIV = 136,
  OP_TYPE_COOPERATIVE_MATRIX = 4456,
  GLSL_ABS = 4,
  GLSL_FLOOR = 8,
  GLSL_EXP = 27,
  GLSL_EXP2 = 29,
  GLSL_SQRT = 31,
  GLSL_INVERSE_SQRT = 32,
  GLSL_MIN = 37,
  GLSL_MAX = 40,
  GLSL_MIX = 46,
  GLSL_FMA = 50,
};

// Each replacement takes the same operands, so the shader stays valid.
static const struct {
  uint32_t opcode, from, to;  // For an extended instruction, `from` and `to` are its numbers.
} swaps[] = {
    {OP_FADD, OP_FADD, OP_FSUB},
    {OP_FSUB, OP_FSUB, OP_FADD},
    {OP_FMUL, OP_FMUL, OP_FADD},
    {OP_FDIV, OP_FDIV, OP_FMUL},
    {OP_EXTENDED, GLSL_ABS, GLSL_FLOOR},
    {OP_EXTENDED, GLSL_EXP, GLSL_EXP2},
    {OP_EXTENDED, GLSL_SQRT, GLSL_INVERSE_SQRT},
    {OP_EXTENDED, GLSL_INVERSE_SQRT, GLSL_SQRT},
    {OP_EXTENDED, GLSL_MAX, GLSL_MIN},
    {OP_EXTENDED, GLSL_FMA, GLSL_MIX},
};

typedef struct {
  uint32_t *words;
  size_t count;
} Shader;

static uint32_t opcode_at(Shader shader, size_t at) { return shader.words[at] & 0xffff; }
static size_t after(Shader shader, size_t at) { return at + (shader.words[at] >> 16); }

// The file that `variable` names. The caller frees its words, which are NULL without such a file.
static Shader read_shader(const char *variable) {
  const char *path = getenv(variable);
  FILE *file = path ? fopen(path, "rb") : NULL;
  if (!file) return (Shader){0};
  Shader shader = {malloc(MAX_SHADER_WORDS * sizeof(uint32_t))};
  shader.count = fread(shader.words, sizeof(uint32_t), MAX_SHADER_WORDS, file);
  fclose(file);
  return shader;
}

static bool is_chosen(Shader shader) {
  Shader chosen = read_shader("FAULT_SHADER");
  bool matches = chosen.words && shader.count == chosen.count &&
                 memcmp(shader.words, chosen.words, shader.count * sizeof(uint32_t)) == 0;
  free(chosen.words);
  return matches;
}

static size_t number_in(const char *variable) {
  const char *text = getenv(variable);
  return text ? strtoul(text, NULL, 10) : 0;
}

static bool is_spared(void) {
  const char *path = getenv("FAULT_TURNS");
  int fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
  if (fd < 0) return false;
  bool is_even = write(fd, ".", 1) == 1 && lseek(fd, 0, SEEK_CUR) % 2 == 0;
  close(fd);
  return is_even;
}

// Of the instructions that can be replaced, replaces that at `site` and each call of `function`.
// Gives how many there are.
static size_t replace(Shader shader, size_t site, size_t function) {
  size_t count = 0;
  for (size_t at = HEADER_WORDS; at < shader.count; at = after(shader, at)) {
    uint32_t opcode = opcode_at(shader, at);
    uint32_t *word = &shader.words[opcode == OP_EXTENDED ? at + 4 : at];
    for (size_t i = 0; i < COUNT_OF(swaps); i++) {
      if (swaps[i].opcode != opcode || swaps[i].from != (*word & 0xffff)) continue;
      if (count++ == site || (opcode == OP_EXTENDED && *word == function))
        *word += swaps[i].to - swaps[i].from;
      break;
    }
  }
  return count;
}

// For a shader that only moves elements.
static void drop_last_store(Shader *shader) {
  size_t last = 0;
  for (size_t at = HEADER_WORDS; at < shader->count; at = after(*shader, at))
    if (opcode_at(*shader, at) == OP_STORE) last = at;
  if (!last) return;
  size_t next = after(*shader, last);
  memmove(&shader->words[last], &shader->words[next], (shader->count - next) * sizeof(uint32_t));
  shader->count -= next - last;
}

// The declaration of a type's elements, which is its own for a scalar. NULL if it is not numeric.
static const uint32_t *find_element_type(Shader shader, uint32_t type) {
  for (size_t at = HEADER_WORDS; at < shader.count; at = after(shader, at)) {
    uint32_t opcode = opcode_at(shader, at);
    const uint32_t *word = &shader.words[at];
    if ((opcode == OP_TYPE_INT || opcode == OP_TYPE_FLOAT) && word[1] == type) return word;
    if ((opcode == OP_TYPE_VECTOR || opcode == OP_TYPE_COOPERATIVE_MATRIX) && word[1] == type)
      return find_element_type(shader, word[2]);
  }
  return NULL;
}

// Has each chosen instruction give its result a new name, and the old name to that plus itself.
// Gives how many there are.
static size_t double_results(Shader *shader, size_t opcode) {
  enum { SUM_WORDS = 5 };
  size_t width = number_in("FAULT_WIDTH"), function = number_in("FAULT_EXTENDED"), count = 0;
  for (size_t at = HEADER_WORDS; opcode && at < shader->count; at = after(*shader, at)) {
    const uint32_t *word = &shader->words[at];
    if (opcode_at(*shader, at) != opcode || (function && word[4] != function)) continue;
    const uint32_t *element = find_element_type(*shader, word[1]);
    if (!element || (width && element[2] != width)) continue;
    uint32_t add = (*element & 0xffff) == OP_TYPE_INT ? OP_IADD : OP_FADD;
    uint32_t half = shader->words[HEADER_BOUND]++;
    const uint32_t sum[SUM_WORDS] = {SUM_WORDS << 16 | add, word[1], word[2], half, half};
    size_t next = after(*shader, at);
    uint32_t *words = realloc(shader->words, (shader->count + SUM_WORDS) * sizeof *words);
    if (!words) abort();
    memmove(words + next + SUM_WORDS, words + next, (shader->count - next) * sizeof *words);
    memcpy(words + next, sum, sizeof sum);
    words[at + 2] = half;
    *shader = (Shader){words, shader->count + SUM_WORDS};
    at = next;
    count++;
  }
  return count;
}

static VkResult create_shader(VkDevice device, const VkShaderModuleCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkShaderModule *out_shader) {
  Shader shader = {malloc(info->codeSize), info->codeSize / sizeof(uint32_t)};
  memcpy(shader.words, info->pCode, info->codeSize);
  size_t count = replace(shader, SIZE_MAX, number_in("FAULT_FUNCTION"));
  if (is_chosen(shader) && !is_spared()) {
    Shader replacement = read_shader("FAULT_REPLACEMENT");
    if (replacement.words) {
      free(shader.words);
      shader = replacement;
    } else if (count) {
      replace(shader, number_in("FAULT_SITE") % count, 0);
    } else {
      drop_last_store(&shader);
    }
  }
  const char *effect = getenv("FAULT_EFFECT");
  if (double_results(&shader, number_in("FAULT_OPCODE")) && effect) {
    if (strcmp(effect, "crash") == 0) abort();
    free(shader.words);
    return VK_ERROR_UNKNOWN;
  }
  VkShaderModuleCreateInfo damaged = *info;
  damaged.pCode = shader.words;
  damaged.codeSize = shader.count * sizeof(uint32_t);
  VkResult result = NEXT(vkCreateShaderModule)(device, &damaged, allocator, out_shader);
  free(shader.words);
  return result;
}

static void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  static size_t count;
  size_t limit = number_in("FAULT_AFTER");
  if (!limit || !x || count++ < limit) NEXT(vkCmdDispatch)(commands, x, y, z);
}

// A real driver would wait for ever where this one stops the process.
static VkResult get_queries(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count,
                            size_t size, void *data, VkDeviceSize stride,
                            VkQueryResultFlags flags) {
  if (!getenv("FAULT_QUERIES"))
    return NEXT(vkGetQueryPoolResults)(device, pool, first, count, size, data, stride, flags);
  if (flags & VK_QUERY_RESULT_WAIT_BIT) abort();
  return VK_NOT_READY;
}

static void barrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to,
                    VkDependencyFlags flags, uint32_t count, const VkMemoryBarrier *barriers,
                    uint32_t buffer_count, const VkBufferMemoryBarrier *buffers,
                    uint32_t image_count, const VkImageMemoryBarrier *images) {
  if (getenv("FAULT_BARRIERS")) return;
  NEXT(vkCmdPipelineBarrier)(commands, from, to, flags, count, barriers, buffer_count, buffers,
                             image_count, images);
}

static Hook *layer_hooks(void) {
  static Hook hooks[] = {HOOK(vkCreateShaderModule, create_shader),
                         HOOK(vkCmdDispatch, dispatch),
                         HOOK(vkGetQueryPoolResults, get_queries),
                         HOOK(vkCmdPipelineBarrier, barrier),
                         {0}};
  return hooks;
}
