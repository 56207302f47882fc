// A file is a magic string, a version, a length, a Python dictionary of that length, and the
// elements.
#include "tank/formats/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "tank/base/text.h"
#include "tank/os/file.h"

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 1 << 16, CODE_POINT_BYTES = 4 };

typedef struct {
  bool is_big_endian;
  const char *type;  // Without the byte order: "f4".
  bool is_fortran;
  Shape shape;
  Bytes elements;  // To the end of the file.
} Header;

// Moves past `token` and the spaces around it, if it is next.
static bool take(const char **at, const char *token) {
  *at += strspn(*at, " \t\r\n");
  if (strncmp(*at, token, strlen(token)) != 0) return false;
  *at += strlen(token);
  *at += strspn(*at, " \t\r\n");
  return true;
}

static const char *take_string(Arena *arena, const char **at) {
  const char *end = **at == '\'' || **at == '"' ? strchr(*at + 1, **at) : NULL;
  if (!end) return NULL;
  const char *string = arena_strndup(arena, *at + 1, (size_t)(end - *at - 1));
  *at = end + 1;
  return string;
}

static Error *malformed(void) { return error_new(ERROR_INPUT, "its .npy header is malformed"); }

static Error *take_shape(const char **at, Shape *shape) {
  if (!take(at, "(")) return malformed();
  for (shape->rank = 0; !take(at, ")"); take(at, ",")) {
    if (!isdigit((unsigned char)**at)) return malformed();
    if (shape->rank == MAX_RANK)
      return error_new(ERROR_INPUT, "it has more than the limit of %d dimensions", MAX_RANK);
    char *end;
    shape->dims[shape->rank++] = strtoll(*at, &end, 10);
    *at = end + (*end == 'L');  // Python 2's long integers.
  }
  return NULL;
}

static Error *parse_dictionary(Arena *arena, const char *at, Header *header) {
  bool has_order = false, has_shape = false;
  if (!take(&at, "{")) return malformed();
  for (; !take(&at, "}"); take(&at, ",")) {
    const char *key = take_string(arena, &at);
    if (!key || !take(&at, ":")) return malformed();
    if (strcmp(key, "descr") == 0) {
      const char *descr = take_string(arena, &at);
      if (!descr) return error_new(ERROR_INPUT, "it holds records; save each field on its own");
      header->is_big_endian = *descr == '>';
      header->type = descr + strspn(descr, "<>|=");
    } else if (strcmp(key, "fortran_order") == 0) {
      header->is_fortran = take(&at, "True");
      has_order = header->is_fortran || take(&at, "False");
    } else if (strcmp(key, "shape") == 0) {
      Error *err = take_shape(&at, &header->shape);
      if (err) return err;
      has_shape = true;
    } else {
      return malformed();
    }
  }
  return header->type && has_order && has_shape ? NULL : malformed();
}

static Error *parse_header(Arena *arena, Bytes bytes, Header *header) {
  if (bytes.size < MAGIC_BYTES + 6 || memcmp(bytes.data, MAGIC, MAGIC_BYTES) != 0)
    return error_new(ERROR_INPUT, "not a .npy file; write one with numpy.save");
  int version = bytes.data[MAGIC_BYTES];
  if (version < 1 || version > 3)
    return error_new(ERROR_INPUT, "it is .npy version %d; tank reads 1 to 3", version);
  size_t start = MAGIC_BYTES + (version == 1 ? 4 : 6);
  size_t length =
      (size_t)dtype_load_i64(version == 1 ? DTYPE_U16 : DTYPE_U32, bytes.data + MAGIC_BYTES + 2, 0);
  if (length > MAX_HEADER_BYTES)
    return error_new(ERROR_INPUT, "its .npy header has %zu bytes, and the limit is %d KiB", length,
                     MAX_HEADER_BYTES >> 10);
  if (length > bytes.size - start) return error_new(ERROR_INPUT, "it ends inside its header");
  header->elements = (Bytes){bytes.data + start + length, bytes.size - start - length};
  return parse_dictionary(arena, arena_strndup(arena, (const char *)bytes.data + start, length),
                          header);
}

static Error *find_dtype(const char *type, DType *out_dtype) {
  for (DType dtype = 0; dtype < (DType)DTYPE_COUNT; dtype++) {
    if (strcmp(dtype_info(dtype)->npy, type) != 0) continue;
    *out_dtype = dtype;
    return NULL;
  }
  const char *kind = *type == 'O'                   ? "Python objects"
                     : *type == 'U' || *type == 'S' ? "text"
                     : *type == 'c'                 ? "complex numbers"
                                                    : "elements";
  return error_new(ERROR_INPUT, "it holds %s of type %.20s; tank reads bool, integers and floats",
                   kind, type);
}

// Copies the file's elements into row-major order and our byte order.
static void rearrange(const Header *header, size_t element_bytes, uint8_t *to) {
  const Shape *shape = &header->shape;
  size_t strides[MAX_RANK], index[MAX_RANK] = {0}, count = 1;
  for (size_t i = 0; i < shape->rank; i++) {
    size_t axis = header->is_fortran ? i : shape->rank - 1 - i;
    strides[axis] = count * element_bytes;
    count *= (size_t)shape->dims[axis];
  }
  for (size_t offset = 0; count--;) {
    for (size_t i = 0; i < element_bytes; i++)
      *to++ = header->elements.data[offset + (header->is_big_endian ? element_bytes - 1 - i : i)];
    for (size_t axis = shape->rank; axis--; index[axis] = 0) {
      offset += strides[axis];
      if (++index[axis] < (size_t)shape->dims[axis]) break;
      offset -= index[axis] * strides[axis];
    }
  }
}

static Error *parse_tensor(Arena *arena, Bytes bytes, Tensor *out_tensor) {
  Header header = {0};
  Tensor tensor = {0};
  Error *err;
  if ((err = parse_header(arena, bytes, &header))) return err;
  if ((err = find_dtype(header.type, &tensor.dtype))) return err;
  if ((err = shape_check(&header.shape, tensor.dtype))) return err;
  tensor.shape = header.shape;
  tensor.data = header.elements.data;
  if (header.elements.size != tensor_size_bytes(&tensor))
    return error_new(ERROR_INPUT, "%s takes %zu bytes, but %zu follow the header",
                     shape_describe(arena, &tensor.shape, tensor.dtype), tensor_size_bytes(&tensor),
                     header.elements.size);

  size_t element_bytes = dtype_info(tensor.dtype)->size_bytes;
  bool is_reordered = header.is_fortran || header.is_big_endian;
  if (is_reordered || (uintptr_t)tensor.data % element_bytes) {
    void *copy;
    if ((err = tensor_alloc(arena, &tensor, &copy))) return err;
    if (is_reordered)
      rearrange(&header, element_bytes, copy);
    else
      memcpy(copy, header.elements.data, header.elements.size);
  }
  *out_tensor = tensor;
  return NULL;
}

Error *npy_parse(Arena *arena, const char *name, Bytes bytes, Tensor *out_tensor) {
  return error_wrap(parse_tensor(arena, bytes, out_tensor), "%s", name);
}

Error *npy_read(Arena *arena, const char *path, Tensor *out_tensor) {
  Bytes bytes;
  Error *err = file_map(arena, path, &bytes);
  return err ? err : npy_parse(arena, path, bytes, out_tensor);
}

static void append_header(Text *text, const char *descr, const Shape *shape) {
  text_append(text, MAGIC "\x01\x00\x00\x00", MAGIC_BYTES + 4);
  size_t start = text->size;
  text_printf(text, "{'descr': '%s', 'fortran_order': False, 'shape': (", descr);
  for (size_t i = 0; i < shape->rank; i++)
    text_printf(text, "%s%" PRId64, i ? ", " : "", shape->dims[i]);
  text_puts(text, shape->rank == 1 ? ",), }" : "), }");
  text_printf(text, "%*s", (int)(NPY_ALIGNMENT - text->size % NPY_ALIGNMENT), "\n");
  dtype_store_i64(DTYPE_U16, text->data + start - 2, 0, (int64_t)(text->size - start));
}

Bytes npy_header(Arena *arena, const Tensor *tensor) {
  const DTypeInfo *info = dtype_info(tensor->dtype);
  Text text = {0};
  append_header(&text, arena_printf(arena, "%c%s", info->size_bytes > 1 ? '<' : '|', info->npy),
                &tensor->shape);
  return text_finish_bytes(&text, arena);
}

Error *npy_write(const char *path, const Tensor *tensor) {
  Arena *arena = arena_create();
  Bytes parts[] = {npy_header(arena, tensor), {tensor->data, tensor_size_bytes(tensor)}};
  Error *err = file_write_parts(path, parts, COUNT_OF(parts));
  arena_destroy(arena);
  return err;
}

Error *npy_parse_string(Arena *arena, const char *name, Bytes bytes, const char **out_string) {
  Header header = {0};
  Error *err = parse_header(arena, bytes, &header);
  if (err) return error_wrap(err, "%s", name);
  size_t length = header.elements.size / CODE_POINT_BYTES;
  if (strcmp(header.type, arena_printf(arena, "U%zu", length)) != 0 || length > MAX_HEADER_BYTES)
    return error_new(ERROR_INPUT, "%s does not hold one short string", name);

  uint8_t *string = arena_alloc(arena, length + 1, CODE_POINT_BYTES), *end = string;
  for (size_t i = 0; i < length; i++) {
    uint32_t unit = (uint32_t)dtype_load_i64(DTYPE_U32, header.elements.data, i);
    int32_t code_point = (int32_t)(header.is_big_endian ? __builtin_bswap32(unit) : unit);
    if (!utf8proc_codepoint_valid(code_point))
      return error_new(ERROR_INPUT, "%s holds a string that is not Unicode", name);
    end += utf8proc_encode_char(code_point, end);
  }
  *out_string = (const char *)string;
  return NULL;
}

Bytes npy_format_string(Arena *arena, const char *string) {
  size_t capacity = strlen(string) + 1;
  int32_t *code_points = arena_alloc(arena, capacity, CODE_POINT_BYTES);
  utf8proc_ssize_t decoded = utf8proc_decompose((const uint8_t *)string, 0, code_points,
                                                (utf8proc_ssize_t)capacity, UTF8PROC_NULLTERM);
  size_t length = decoded > 0 ? (size_t)decoded : 1;  // NumPy pads an empty string with one zero.
  Text text = {0};
  append_header(&text, arena_printf(arena, "<U%zu", length), &(Shape){0});
  text_append(&text, code_points, length * CODE_POINT_BYTES);
  return text_finish_bytes(&text, arena);
}
