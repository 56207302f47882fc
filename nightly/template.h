// Templates for HTML and XML, in a small part of Handlebars' syntax. A template is filled from a
// View, which holds named values. Every value is escaped, and there is no way to insert markup.
//
//     {{name}}                          A text or a number. Nothing if the view has no such value.
//     {{#if name}} ... {{/if}}          If the value is there, and is not "", 0 or false.
//     {{#unless name}} ... {{/unless}}  The opposite.
//     {{#each name}} ... {{/each}}      For each view in a list. Inside, only its names are known.
//     {{else}}                          In any of those three blocks.
//     {{> file}}                        Another template in the same folder, without its extension.
//     {{> file name}}                   The same, for each view in a list.
//     {{! comment }}
//
// A line with only a block's tag or a comment is left out. So are the last line break of an
// included file and, in HTML, the indentation of each line.
#pragma once

#include "tank/base/text.h"

// It belongs to the arena. Names and texts are borrowed, and must last until it is rendered.
typedef struct View View;
View *view_create(Arena *arena);

void view_text(View *view, const char *name, const char *text);  // `text` may be NULL.
void view_printf(View *view, const char *name, const char *format, ...) PRINTF_LIKE(3);
void view_number(View *view, const char *name, int64_t number);
void view_count(View *view, const char *name, size_t count);
void view_flag(View *view, const char *name, bool flag);

// Appends a new view to the list `name`.
View *view_add(View *view, const char *name);

// Appends the embedded template at `path`, filled from `view`. Templates are our own, so a
// malformed one is a failed assertion.
void template_render(Text *output, const char *path, const View *view);

// The same for a template's text. `path` says where included files are, and whether it is HTML.
void template_render_text(Text *output, const char *path, const char *source, const View *view);
