// expat, as a tree that an arena owns. Attributes are left out.
#pragma once

#include "tank/base/arena.h"

typedef struct XmlElement XmlElement;
struct XmlElement {
  const char *name;
  const char *text;  // Empty if it has children.
  XmlElement *first_child;
  XmlElement *next_sibling;
};

// The root, if the document is whole and its root is called `name`. NULL for anything else, and for
// one that has a DOCTYPE or more than a million elements.
const XmlElement *xml_parse(Arena *arena, Bytes bytes, const char *name);

// Of the first child called `name`. Empty if there is none, or `parent` is NULL.
const char *xml_text(const XmlElement *parent, const char *name);
