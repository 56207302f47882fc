// libyaml's events to a tree. An alias shares its anchor's nodes, but they count against the limits
// again, so that whatever walks the tree stays within the limits too.
#include <string.h>
#include <sys/param.h>
#include <yaml.h>

#include "tank/base/map.h"
#include "tank/formats/document.h"

typedef struct {
  size_t nodes;
  size_t bytes;
} Cost;

typedef struct {
  DocNode node;
  Cost cost;
  size_t height;
} Anchor;

typedef struct {
  Arena *arena;
  const char *name;
  Bytes bytes;
  yaml_parser_t yaml;
  yaml_event_t event;  // The next one to be used.
  Cost cost;
  size_t deepest;  // Within the node being read.
  Map anchors;     // By name.
} Parser;

// libyaml does not name the character at fault, and these two cannot be seen.
static const char *whitespace_hint(Bytes bytes) {
  if (memmem(bytes.data, bytes.size, "\n\t", 2)) return "; indent with spaces, not tabs";
  if (memmem(bytes.data, bytes.size, "\u00A0", 2))
    return "; the file has a no-break space, which YAML does not take for a space";
  return "";
}

static Error *syntax_error(const Parser *parser) {
  const yaml_parser_t *yaml = &parser->yaml;
  DocNode place = {.file = parser->name, .line = yaml->problem_mark.line + 1};
  if (yaml->error == YAML_READER_ERROR) {
    for (size_t i = 0; i < MIN(yaml->problem_offset, parser->bytes.size); i++)
      place.line += parser->bytes.data[i] == '\n';
    return document_error(&place, "%s; save the file as UTF-8", yaml->problem);
  }
  const char *hint = whitespace_hint(parser->bytes);
  if (!yaml->context) return document_error(&place, "%s%s", yaml->problem ?: "out of memory", hint);
  return document_error(&place, "%s, %s that starts on line %zu%s", yaml->problem, yaml->context,
                        yaml->context_mark.line + 1, hint);
}

static Error *advance(Parser *parser) {
  yaml_event_delete(&parser->event);
  return yaml_parser_parse(&parser->yaml, &parser->event) ? NULL : syntax_error(parser);
}

static Error *add_cost(Parser *parser, const DocNode *node, Cost cost, size_t depth) {
  parser->cost.nodes += cost.nodes;
  parser->cost.bytes += cost.bytes;
  parser->deepest = MAX(parser->deepest, depth);
  if (depth > MAX_DOCUMENT_DEPTH)
    return document_error(node, "nested more than %d levels deep", MAX_DOCUMENT_DEPTH);
  if (parser->cost.nodes > MAX_DOCUMENT_NODES || parser->cost.bytes > MAX_DOCUMENT_BYTES)
    return document_error(node, "more than %d values or %d MiB, counting what aliases stand for",
                          MAX_DOCUMENT_NODES, MAX_DOCUMENT_BYTES >> 20);
  return NULL;
}

static Error *read_node(Parser *parser, size_t depth, DocNode *node);

static Error *read_alias(Parser *parser, size_t depth, DocNode *node) {
  const char *name = (const char *)parser->event.data.alias.anchor;
  const Anchor *anchor = map_get(&parser->anchors, name);
  if (!anchor)
    return document_error(node, "no anchor \"%s\" above; quote text that starts with *", name);
  DocNode place = *node;
  *node = anchor->node;
  node->key = place.key;
  node->line = place.line;
  return add_cost(parser, node, anchor->cost, depth + anchor->height);
}

static Error *read_scalar(Parser *parser, DocNode *node) {
  const char *text = (const char *)parser->event.data.scalar.value;
  const char *tag = (const char *)parser->event.data.scalar.tag;
  size_t length = parser->event.data.scalar.length;
  if (strlen(text) != length) return document_error(node, "text holds a zero byte");
  if (tag && strncmp(tag, "tag:yaml.org,", strlen("tag:yaml.org,")) != 0)
    return document_error(node, "unknown tag \"%s\"; quote text that starts with !", tag);

  node->text = arena_strdup(parser->arena, text);
  node->is_quoted = parser->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE ||
                    (tag && strcmp(tag, YAML_STR_TAG) == 0);
  bool is_null = !*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
  node->kind = is_null && !node->is_quoted ? DOC_NULL : DOC_SCALAR;
  return add_cost(parser, node, (Cost){.bytes = length}, 0);
}

static Error *read_list(Parser *parser, size_t depth, DocNode *node) {
  DocNode *items = NULL;
  Error *err = advance(parser);
  while (!err && parser->event.type != YAML_SEQUENCE_END_EVENT) {
    DocNode *item = ARENA_PUSH(parser->arena, items, node->count);
    item->key = node->key;
    err = read_node(parser, depth + 1, item);
  }
  node->kind = DOC_LIST;
  node->items = items;
  return err;
}

// A mapping while it is read.
typedef struct {
  DocNode *values;
  size_t count;
  Map lines;  // The line on which each key is set.
  DocNode merged;
} Entries;

static void entries_add(Arena *arena, Entries *entries, const DocNode *value) {
  *ARENA_PUSH(arena, entries->values, entries->count) = *value;
  map_entry(&entries->lines, value->key)->number = value->line;
}

static Error *read_entry(Parser *parser, size_t depth, Entries *entries) {
  DocNode key = {0};
  Error *err = read_node(parser, depth, &key);
  if (err) return err;
  if (!key.text) return document_error(&key, "a key must be text; quote text that starts with {");
  bool merges = !key.is_quoted && strcmp(key.text, "<<") == 0;
  const MapEntry *earlier = map_find(&entries->lines, key.text);
  size_t first = merges ? entries->merged.line : earlier ? earlier->number : 0;
  if (first) return document_error(&key, "\"%s\" is already set on line %zu", key.text, first);

  DocNode value = {.key = key.text, .line = key.line};
  if ((err = read_node(parser, depth, &value))) return err;
  if (merges)
    entries->merged = value;
  else
    entries_add(parser->arena, entries, &value);
  return NULL;
}

// A mapping's own keys win, and then those of the mapping merged first.
static Error *entries_merge(Arena *arena, Entries *entries) {
  DocItems sources = document_list(&entries->merged);
  for (size_t i = 0; i < sources.count; i++) {
    DocItems values;
    Error *err = document_mapping(&sources.items[i], &values);
    if (err) return err;
    for (size_t j = 0; j < values.count; j++)
      if (!map_find(&entries->lines, values.items[j].key))
        entries_add(arena, entries, &values.items[j]);
  }
  return NULL;
}

static Error *read_mapping(Parser *parser, size_t depth, DocNode *node) {
  Entries entries = {.lines = {arena_create()}};
  Error *err = advance(parser);
  while (!err && parser->event.type != YAML_MAPPING_END_EVENT)
    err = read_entry(parser, depth + 1, &entries);
  if (!err) err = entries_merge(parser->arena, &entries);
  arena_destroy(entries.lines.arena);
  node->kind = DOC_MAPPING;
  node->items = entries.values;
  node->count = entries.count;
  return err;
}

static const char *anchor_name(const Parser *parser) {
  const yaml_event_t *event = &parser->event;
  const yaml_char_t *name = NULL;
  if (event->type == YAML_SCALAR_EVENT) name = event->data.scalar.anchor;
  if (event->type == YAML_SEQUENCE_START_EVENT) name = event->data.sequence_start.anchor;
  if (event->type == YAML_MAPPING_START_EVENT) name = event->data.mapping_start.anchor;
  return name ? arena_strdup(parser->arena, (const char *)name) : NULL;
}

static Error *read_content(Parser *parser, size_t depth, DocNode *node) {
  Error *err = add_cost(parser, node, (Cost){.nodes = 1}, depth);
  if (err) return err;
  if (parser->event.type == YAML_ALIAS_EVENT) return read_alias(parser, depth, node);
  if (parser->event.type == YAML_SCALAR_EVENT) return read_scalar(parser, node);
  if (parser->event.type == YAML_SEQUENCE_START_EVENT) return read_list(parser, depth, node);
  return read_mapping(parser, depth, node);
}

// Keeps the key and the line that `node` may already have.
static Error *read_node(Parser *parser, size_t depth, DocNode *node) {
  const char *anchor = anchor_name(parser);
  Cost before = parser->cost;
  size_t deepest = parser->deepest;
  parser->deepest = depth;
  node->file = parser->name;
  if (!node->line) node->line = parser->event.start_mark.line + 1;

  Error *err = read_content(parser, depth, node);
  if (err) return err;
  if (anchor) {
    Anchor *entry = arena_alloc(parser->arena, 1, sizeof *entry);
    map_set(&parser->anchors, anchor, entry);
    *entry = (Anchor){
        .node = *node,
        .cost = {parser->cost.nodes - before.nodes, parser->cost.bytes - before.bytes},
        .height = parser->deepest - depth,
    };
  }
  parser->deepest = MAX(parser->deepest, deepest);
  return advance(parser);
}

// Empty documents, as a stray `---` makes, do not count.
static Error *read_stream(Parser *parser, DocNode *root) {
  Error *err;
  while (!(err = advance(parser)) && parser->event.type != YAML_STREAM_END_EVENT) {
    if (parser->event.type != YAML_DOCUMENT_START_EVENT) continue;
    DocNode node = {0};
    if ((err = advance(parser)) || (err = read_node(parser, 0, &node))) return err;
    if (node.kind == DOC_NULL) continue;
    if (root->kind != DOC_NULL)
      return document_error(&node, "a second document starts here; a file holds only one");
    *root = node;
  }
  return err;
}

static void open_yaml(yaml_parser_t *yaml, Bytes bytes) {
  if (!yaml_parser_initialize(yaml)) abort();
  yaml_parser_set_input_string(yaml, bytes.data ?: (const uint8_t *)"", bytes.size);
}

// libyaml's parser takes quadratic time on %TAG directives before it gives any event, so the
// scanner looks for them first. Other errors are left for the parser to report.
static Error *refuse_tag_directives(const char *name, Bytes bytes) {
  if (!bytes.size || !memchr(bytes.data, '%', bytes.size)) return NULL;
  yaml_parser_t yaml;
  yaml_token_t token;
  open_yaml(&yaml, bytes);
  Error *err = NULL;
  while (!err && yaml.flow_level <= MAX_DOCUMENT_DEPTH + 1 && yaml_parser_scan(&yaml, &token) &&
         token.type) {
    if (token.type == YAML_TAG_DIRECTIVE_TOKEN)
      err = document_error(&(DocNode){.file = name, .line = token.start_mark.line + 1},
                           "%%TAG has no use in this file; remove it");
    yaml_token_delete(&token);
  }
  yaml_parser_delete(&yaml);
  return err;
}

Error *document_parse(Arena *arena, const char *name, Bytes bytes, const DocNode **out_root) {
  if (bytes.size > MAX_DOCUMENT_BYTES)
    return error_new(ERROR_INPUT, "%s: larger than %d MiB", name, MAX_DOCUMENT_BYTES >> 20);
  Error *err = refuse_tag_directives(name, bytes);
  if (err) return err;
  Parser parser = {.arena = arena, .name = arena_strdup(arena, name), .bytes = bytes};
  open_yaml(&parser.yaml, bytes);
  parser.anchors = (Map){arena};

  DocNode *root = arena_alloc(arena, 1, sizeof *root);
  err = read_stream(&parser, root);
  yaml_event_delete(&parser.event);
  yaml_parser_delete(&parser.yaml);
  if (err) return err;
  if (root->kind == DOC_NULL)
    *root = (DocNode){.kind = DOC_MAPPING, .file = parser.name, .line = 1};
  *out_root = root;
  return NULL;
}
