#include "tank/formats/xml.h"

#include <expat.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tank/base/text.h"

enum { MAX_ELEMENTS = 1000000 };

typedef struct Node {
  XmlElement element;
  struct Node *parent;
  XmlElement **tail;  // Where its next child goes.
} Node;

typedef struct {
  Arena *arena;
  XML_Parser parser;
  Node *open;
  size_t count;
  Text text;  // Since the last start tag.
} Reader;

static void on_start(void *context, const char *name, const char **attributes) {
  Reader *reader = context;
  Node *node = arena_alloc(reader->arena, 1, sizeof *node);
  *node = (Node){{arena_strdup(reader->arena, name), ""}, reader->open, &node->element.first_child};
  *reader->open->tail = &node->element;
  reader->open->tail = &node->element.next_sibling;
  reader->open = node;
  reader->text.size = 0;
  if (++reader->count > MAX_ELEMENTS) XML_StopParser(reader->parser, XML_FALSE);
}

static void on_text(void *context, const char *text, int size) {
  text_append(&((Reader *)context)->text, text, (size_t)size);
}

static void on_end(void *context, const char *name) {
  Reader *reader = context;
  XmlElement *element = &reader->open->element;
  if (!element->first_child)
    element->text = arena_strndup(reader->arena, text_string(&reader->text), reader->text.size);
  reader->open = reader->open->parent;
}

// A DOCTYPE is refused, since it can declare entities that expand without limit.
static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_subset) {
  XML_StopParser(((Reader *)context)->parser, XML_FALSE);
}

const XmlElement *xml_parse(Arena *arena, Bytes bytes, const char *name) {
  Node document = {.tail = &document.element.first_child};
  Reader reader = {arena, XML_ParserCreate(NULL), &document};
  if (!reader.parser) abort();
  XML_SetUserData(reader.parser, &reader);
  XML_SetElementHandler(reader.parser, on_start, on_end);
  XML_SetCharacterDataHandler(reader.parser, on_text);
  XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
  bool is_whole = bytes.size <= INT_MAX && XML_Parse(reader.parser, (const char *)bytes.data,
                                                     (int)bytes.size, XML_TRUE) == XML_STATUS_OK;
  XML_ParserFree(reader.parser);
  text_free(&reader.text);
  const XmlElement *root = is_whole ? document.element.first_child : NULL;
  return root && strcmp(root->name, name) == 0 ? root : NULL;
}

const char *xml_text(const XmlElement *parent, const char *name) {
  const XmlElement *child = parent ? parent->first_child : NULL;
  while (child && strcmp(child->name, name) != 0) child = child->next_sibling;
  return child ? child->text : "";
}
