#include <string.h>

#include "nightly/template.h"
#include "tank/base/embedded.h"
#include "tank/os/file.h"
#include "tests/unit/check.h"

#define HTML "nightly/dashboard/templates/test.html"

static const char *rendered(Arena *arena, const char *path, const char *source, const View *view) {
  Text text = {0};
  template_render_text(&text, path, source, view);
  return text_finish(&text, arena);
}

static void values_are_escaped_and_never_read_as_a_template(void **state) {
  View *view = view_create(*state);
  view_text(view, "text", "<b a='\">&{{number}}\x1b\xff");
  view_number(view, "number", INT64_MIN);
  view_text(view, "null", NULL);
  assert_string_equal(
      rendered(*state, HTML, "<p>{{text}} {{number}}{{null}}{{absent}}</p>", view),
      "<p>&lt;b a=&#39;&quot;&gt;&amp;{{number}}\uFFFD\uFFFD -9223372036854775808</p>");
}

static void empty_values_are_false(void **state) {
  View *view = view_create(*state);
  view_text(view, "empty", "");
  view_number(view, "zero", 0);
  view_flag(view, "no", false);
  view_text(view, "text", "0");
  view_number(view, "number", -1);
  view_flag(view, "yes", true);
  view_add(view, "list");
  const char *names[] = {"absent", "empty", "zero", "no", "text", "number", "yes", "list"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    const char *source = arena_printf(
        *state, "{{#if %s}}a{{else}}b{{/if}}{{#unless %s}}c{{/unless}}", names[i], names[i]);
    assert_string_equal(rendered(*state, HTML, source, view), i < 4 ? "bc" : "a");
  }
}

static void an_item_of_a_list_has_only_its_own_values(void **state) {
  View *view = view_create(*state);
  view_text(view, "href", "outer");
  view_text(view_add(view, "links"), "text", "a");
  View *second = view_add(view, "links");
  view_text(second, "text", "b");
  view_text(second, "href", "inner");
  const char *source =
      "{{#each links}}{{> link}},{{/each}};"
      "{{> link links}};{{#each absent}}x{{else}}{{href}}{{/each}}";
  assert_string_equal(rendered(*state, HTML, source, view),
                      "a,<a href=\"inner\">b</a>,;a<a href=\"inner\">b</a>;outer");
}

static void lines_of_only_a_tag_are_left_out_and_in_html_indentation_too(void **state) {
  View *view = view_create(*state);
  view_text(view, "text", "x\n  y");
  const char *source =
      "<a>\n  {{! why }}\n  {{#if text}}\n  {{text}}\n  {{else}}\n  {{/if}}\n</a>\n";
  assert_string_equal(rendered(*state, HTML, source, view), "<a>\nx\n  y\n</a>\n");
  assert_string_equal(rendered(*state, "test.xml", source, view), "<a>\n  x\n  y\n</a>\n");
}

// Parsing covers the branches that an empty view does not take, and aborts on a malformed one.
static void every_template_parses_and_leaves_no_tag(void **state) {
  size_t count = 0;
  for (const Embedded *file = embedded_files; file->path; file++) {
    if (!path_has_extension(file->path, ".html") && !path_has_extension(file->path, ".xml"))
      continue;
    assert_null(strstr(rendered(*state, file->path, file->text, view_create(*state)), "}}"));
    count++;
  }
  assert_true(count > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(values_are_escaped_and_never_read_as_a_template),
      ARENA_TEST(empty_values_are_false),
      ARENA_TEST(an_item_of_a_list_has_only_its_own_values),
      ARENA_TEST(lines_of_only_a_tag_are_left_out_and_in_html_indentation_too),
      ARENA_TEST(every_template_parses_and_leaves_no_tag),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
