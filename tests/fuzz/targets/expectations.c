// A file of expectations, which is read and then brought up to date from a record. In a bundle it
// may come with a record of its own, SHARK's list, and a job's configuration.

#include "nightly/job/config.h"
#include "tank/formats/document.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"

static void check_edit(Arena *arena, Expectations before, const ExpectationEdit *edit) {
  Expectations after;
  REQUIRE_OK(expectations_parse(arena, "edited", bytes_of_string(edit->text), &after));
  REQUIRE(after.count + edit->removed.count == before.count + edit->added.count);
  for (size_t i = 0; i < edit->added.count; i++) {
    const Expectation *written = &after.items[after.count - edit->added.count + i];
    REQUIRE(written->has_max_error == edit->added.items[i].has_max_error);
    for (const ExpectationKey *key = expectation_keys; key->name; key++) {
      const char *wanted = *expectation_pattern(&edit->added.items[i], key);
      REQUIRE(same_text(json_string_value(json_in_arena(arena, json_of_text(wanted))),
                        *expectation_pattern(written, key)));
    }
  }
}

static Error *update(Arena *arena, Bytes text, Expectations before, Bytes json) {
  Record record;
  ExpectationEdit edit;
  Error *err = record_decode(arena, "record.json", json, &record)
                   ?: expectations_update(arena, "known.yaml", text, &record, NULL, &edit);
  if (!err) check_edit(arena, before, &edit);
  return err;
}

static Error *extend(Arena *arena, Bytes text, Expectations before, Bytes csv) {
  Expectations entries;
  ExpectationEdit edit;
  Error *err = expectations_parse_shark(arena, "all_models.csv", csv, &entries)
                   ?: expectations_extend(arena, "known.yaml", text, entries, &edit);
  if (!err) check_edit(arena, before, &edit);
  return err;
}

// One that names a file would have it read, so that is left out.
static Error *configure(Arena *arena, Bytes text) {
  const DocNode *root;
  Config config;
  Error *err = document_parse(arena, "nightly.yaml", text, &root);
  if (err || document_get(root, "expectations")) return err;
  return config_parse(arena, "tank", "nightly.yaml", text, &config);
}

Error *fuzz_expectations(Arena *arena, Bytes input) {
  Bundle bundle = bundle_split(arena, input);
  const Bytes *record = bundle_find(bundle, "record.json");
  const Bytes *csv = bundle_find(bundle, "all_models.csv");
  const Bytes *job = bundle_find(bundle, "nightly.yaml");
  Bytes text = bundle.members[0].bytes;
  Expectations expectations;
  Error *err = expectations_parse(arena, "known.yaml", text, &expectations);
  if (!err && record) err = update(arena, text, expectations, *record);
  if (!err && csv) err = extend(arena, text, expectations, *csv);
  if (!err && job) err = configure(arena, *job);
  return err;
}
