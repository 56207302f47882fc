#include "runner/vulkan/matrix_shapes.h"

#include "runner/player/features.h"

// VkCooperativeMatrixPropertiesKHR and its constants, which older headers lack.
typedef struct {
  VkStructureType sType;
  void *pNext;
  uint32_t m, n, k;
  uint32_t factor_types[2], sum_type, result_type;
  VkBool32 saturates;
  uint32_t scope;
} Listed;

enum { STRUCTURE_TYPE = 1000506001, SCOPE_SUBGROUP = 3 };
enum {
  FLOAT16 = 0,
  FLOAT32 = 1,
  SINT8 = 3,
  SINT32 = 5,
  UINT8 = 7,
  UINT32 = 9,
  BFLOAT16 = 1000141000
};

typedef VkResult(VKAPI_PTR *ListFunction)(VkPhysicalDevice, uint32_t *, Listed *);

static bool find_dtype(uint32_t type, unsigned features, DType *out_dtype) {
  static const struct {
    uint32_t type;
    DType dtype;
    unsigned needs;
  } rows[] = {{FLOAT16, DTYPE_F16, FEATURE_FLOAT16},
              {BFLOAT16, DTYPE_BF16, FEATURE_BFLOAT16 | FEATURE_BFLOAT16_MATRICES},
              {SINT8, DTYPE_I8, FEATURE_INT8},
              {UINT8, DTYPE_U8, FEATURE_INT8},
              {FLOAT32, DTYPE_F32},
              {SINT32, DTYPE_I32},
              {UINT32, DTYPE_U32}};
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    *out_dtype = rows[i].dtype;
    if (rows[i].type == type) return (features & rows[i].needs) == rows[i].needs;
  }
  return false;
}

static bool read_shape(const Listed *listed, unsigned features, MatrixShape *out_shape) {
  *out_shape = (MatrixShape){{listed->m, listed->n}, listed->k};
  for (size_t side = 0; side < 2; side++)
    if (!find_dtype(listed->factor_types[side], features, &out_shape->factors[side]) ||
        dtype_info(out_shape->factors[side])->size_bytes > 2)
      return false;
  return listed->scope == SCOPE_SUBGROUP && !listed->saturates &&
         listed->sum_type == listed->result_type &&
         find_dtype(listed->sum_type, features, &out_shape->sum) &&
         dtype_info(out_shape->sum)->size_bytes == 4;
}

MatrixShapes matrix_shapes_list(Arena *arena, VkInstance instance, VkPhysicalDevice device,
                                unsigned features) {
  MatrixShapes shapes = {0};
  const unsigned needs =
      FEATURE_MATRICES | FEATURE_MEMORY_MODEL | FEATURE_DEVICE_SCOPE | FEATURE_FULL_SUBGROUPS;
  if ((features & needs) != needs) return shapes;
  ListFunction list = (ListFunction)vkGetInstanceProcAddr(
      instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
  uint32_t count = 0;
  if (!list || list(device, &count, NULL) != VK_SUCCESS) return shapes;
  Listed *listed = arena_alloc(arena, count, sizeof *listed);
  for (uint32_t i = 0; i < count; i++) listed[i].sType = (VkStructureType)STRUCTURE_TYPE;
  if (list(device, &count, listed) < 0) return shapes;
  for (uint32_t i = 0; i < count; i++) {
    MatrixShape shape;
    if (read_shape(&listed[i], features, &shape))
      *ARENA_PUSH(arena, shapes.items, shapes.count) = shape;
  }
  return shapes;
}
