#include "nightly/template.h"

#include <assert.h>
#include <string.h>

#include "nightly/markup.h"
#include "tank/base/embedded.h"
#include "tank/base/map.h"
#include "tank/os/file.h"

// ---- Views

typedef enum { VALUE_TEXT, VALUE_NUMBER, VALUE_LIST } ValueKind;

typedef struct Value {
  struct Value *next;
  const char *name;
  union {
    const char *text;
    int64_t number;
    View *last;  // Of a list, which is a ring: the last view's `next` is the first.
  };
  ValueKind kind;
} Value;

struct View {
  Arena *arena;
  Value *values;  // The newest first. There are few, so they are searched in turn.
  View *next;     // In its list.
};

View *view_create(Arena *arena) {
  View *view = arena_alloc(arena, 1, sizeof *view);
  view->arena = arena;
  return view;
}

static Value *find_value(const View *view, const char *name) {
  Value *value = view->values;
  while (value && (*value->name != *name || strcmp(value->name, name) != 0)) value = value->next;
  return value;
}

static Value *add_value(View *view, const char *name, ValueKind kind) {
  Value *value = arena_alloc(view->arena, 1, sizeof *value);
  *value = (Value){view->values, name, .kind = kind};
  return view->values = value;
}

void view_text(View *view, const char *name, const char *text) {
  if (text && *text) add_value(view, name, VALUE_TEXT)->text = text;
}

void view_printf(View *view, const char *name, const char *format, ...) {
  va_list args;
  va_start(args, format);
  view_text(view, name, arena_vprintf(view->arena, format, args));
  va_end(args);
}

void view_number(View *view, const char *name, int64_t number) {
  add_value(view, name, VALUE_NUMBER)->number = number;
}

void view_count(View *view, const char *name, size_t count) {
  view_number(view, name, (int64_t)count);
}

void view_flag(View *view, const char *name, bool flag) {
  if (flag) view_number(view, name, 1);
}

View *view_add(View *view, const char *name) {
  Value *list = find_value(view, name) ?: add_value(view, name, VALUE_LIST);
  assert(list->kind == VALUE_LIST);
  View *item = view_create(view->arena);
  item->next = list->last ? list->last->next : item;
  if (list->last) list->last->next = item;
  return list->last = item;
}

// ---- Parsing

typedef enum { NODE_LITERAL, NODE_VALUE, NODE_IF, NODE_EACH, NODE_INCLUDE } NodeKind;

typedef struct Node {
  NodeKind kind;
  const char *text;  // A literal's, or else the name of a value.
  size_t size;       // Of a literal.
  const struct Node *body, *otherwise;
  struct Node *next;
} Node;

typedef struct {
  Arena *arena;
  const char *folder;
  const char *extension;
  Map included;  // The nodes of each file, by name.
} Parser;

// Whether the line is one tag that gives no text of its own.
static bool is_only_a_block_tag(const char *line, size_t length) {
  return text_after_prefix(line, "{{") &&
         (strchr("#/!", line[2]) || text_after_prefix(line, "{{else}}")) &&
         strstr(line, "}}") == line + length - 2;
}

// Removes the white space that is only there to make the template readable.
static char *without_layout(const Parser *parser, const char *source) {
  Text kept = {0};
  while (*source) {
    size_t indent = strspn(source, " "), length = strcspn(source, "\n");
    size_t size = length + (source[length] == '\n');
    if (is_only_a_block_tag(source + indent, length - indent))
      text_append(&kept, source + indent, length - indent);
    else if (strcmp(parser->extension, ".html") == 0)
      text_append(&kept, source + indent, size - indent);
    else
      text_append(&kept, source, size);
    source += size;
  }
  return text_finish(&kept, parser->arena);
}

static const Node *parse_file(Parser *parser, const char *source, bool is_included);
static const Node *parse_nodes(Parser *parser, char **at, const char **out_closing_tag);

static Node parse_include(Parser *parser, char *words) {
  const char *name = strsep(&words, " ");
  if (!map_find(&parser->included, name)) {
    const char *path =
        arena_printf(parser->arena, "%s/%s%s", parser->folder, name, parser->extension);
    map_set(&parser->included, name, parse_file(parser, embedded_text(path), true));
  }
  return (Node){words ? NODE_EACH : NODE_INCLUDE, words, .body = map_get(&parser->included, name)};
}

// `words` is "each rows" or the like, and `*at` is just past that tag.
static Node parse_block(Parser *parser, char *words, char **at) {
  const char *keyword = strsep(&words, " "), *closing_tag;
  const Node *body = parse_nodes(parser, at, &closing_tag), *otherwise = NULL;
  if (strcmp(closing_tag, "else") == 0) otherwise = parse_nodes(parser, at, &closing_tag);
  assert(words && *closing_tag == '/' && strcmp(closing_tag + 1, keyword) == 0);
  if (strcmp(keyword, "each") == 0) return (Node){NODE_EACH, words, .body = body, otherwise};
  if (strcmp(keyword, "if") == 0) return (Node){NODE_IF, words, .body = body, otherwise};
  assert(strcmp(keyword, "unless") == 0);
  return (Node){NODE_IF, words, .body = otherwise, body};
}

// Parses up to an {{else}}, the end of a block, or the end of the text, whose closing tag is "".
static const Node *parse_nodes(Parser *parser, char **at, const char **out_closing_tag) {
  Node *first = NULL, **tail = &first;
  *out_closing_tag = "";
  while (**at) {
    char *start = *at, *open = strstr(start, "{{") ?: start + strlen(start);
    Node node = {NODE_LITERAL, start, (size_t)(open - start)};
    *at = open;
    if (open == start) {
      char *tag = open + 2, *close = strstr(tag, "}}");
      assert(close);
      *close = '\0';
      *at = close + 2;
      if (*tag == '/' || strcmp(tag, "else") == 0) {
        *out_closing_tag = tag;
        break;
      }
      if (*tag == '!') continue;
      node = *tag == '#'   ? parse_block(parser, tag + 1, at)
             : *tag == '>' ? parse_include(parser, tag + strspn(tag, "> "))
                           : (Node){NODE_VALUE, tag};
    }
    *tail = arena_copy(parser->arena, &node, 1, sizeof node);
    tail = &(*tail)->next;
  }
  return first;
}

static const Node *parse_file(Parser *parser, const char *source, bool is_included) {
  char *text = without_layout(parser, source), *end = text + strlen(text);
  if (is_included && end > text && end[-1] == '\n') end[-1] = '\0';
  const char *closing_tag;
  const Node *nodes = parse_nodes(parser, &text, &closing_tag);
  assert(!*closing_tag);
  return nodes;
}

// ---- Rendering

static void render(Text *output, const Node *node, const View *view);

static void render_list(Text *output, const Node *body, const Value *list) {
  assert(list->kind == VALUE_LIST);
  const View *item = list->last;
  do render(output, body, item = item->next);
  while (item != list->last);
}

static void render(Text *output, const Node *node, const View *view) {
  for (; node; node = node->next) {
    bool has_name = node->kind != NODE_LITERAL && node->kind != NODE_INCLUDE;
    const Value *value = has_name ? find_value(view, node->text) : NULL;
    switch (node->kind) {
      case NODE_LITERAL: text_append(output, node->text, node->size); break;
      case NODE_INCLUDE: render(output, node->body, view); break;
      case NODE_VALUE:
        assert(!value || value->kind != VALUE_LIST);
        if (value && value->kind == VALUE_TEXT)
          markup_append_text(output, value->text);
        else if (value)
          markup_append_integer(output, value->number);
        break;
      case NODE_IF: {
        bool is_true = value && (value->kind != VALUE_NUMBER || value->number);
        render(output, is_true ? node->body : node->otherwise, view);
        break;
      }
      case NODE_EACH:
        if (!value) render(output, node->otherwise, view);
        if (value) render_list(output, node->body, value);
    }
  }
}

void template_render_text(Text *output, const char *path, const char *source, const View *view) {
  Arena *arena = arena_create();
  Parser parser = {arena, path_parent(arena, path), strrchr(path, '.'), {arena}};
  render(output, parse_file(&parser, source, false), view);
  arena_destroy(arena);
}

void template_render(Text *output, const char *path, const View *view) {
  template_render_text(output, path, embedded_text(path), view);
}
