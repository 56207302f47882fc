#include "cli/catalog.h"

#include "tank/base/text.h"

Error *catalog_open_remote(Invocation *call, const char *location, Remote **out_remote) {
  RemoteOptions options = {option_given(call, "plain-http"), call->progress};
  return remote_open(call->arena, location, options, out_remote);
}

json_t *catalog_entry_to_json(const Entry *entry) {
  return json_pack("{s:s,s:s,s:I,s:O}", "name", entry->name, "digest",
                   digest_text(&entry->digest).text, "size_bytes", (json_int_t)entry->size_bytes,
                   "labels", entry->labels);
}

json_t *catalog_entries_to_json(Entries entries) {
  json_t *list = json_array();
  for (size_t i = 0; i < entries.count; i++)
    json_array_append_new(list, catalog_entry_to_json(&entries.items[i]));
  return list;
}

json_t *catalog_transfer_to_json(const Remote *remote, Entries entries) {
  Traffic traffic = remote_traffic(remote);
  return json_pack("{s:o,s:o,s:I,s:I}", "remote", json_of_text(remote_name(remote)), "artifacts",
                   catalog_entries_to_json(entries), "bytes_transferred", (json_int_t)traffic.bytes,
                   "blobs_transferred", (json_int_t)traffic.blobs);
}

const char *catalog_join(Arena *arena, const json_t *strings) {
  Text text = {0};
  for (size_t i = 0; i < json_array_size(strings); i++)
    text_printf(&text, "%s%s", i ? ", " : "", json_string_value(json_array_get(strings, i)));
  return text_finish(&text, arena);
}
