#include "nightly/history/row.h"

const Field row_fields[] = {
    {FIELD("id", INTEGER, Row, id)},
    {FIELD("series", INTEGER, Row, series)},
    {FIELD("run", INTEGER, Row, run)},
    {FIELD("run_id", TEXT, Row, run_id)},
    {FIELD("artifact_text", INTEGER, Row, artifact_id)},
    {FIELD("shader_list", INTEGER, Row, shader_list)},
    {FIELD("has_reproducer", FLAG, Row, has_reproducer)},
    {FIELD("bound_used", NUMBER, Row, bound_used)},
    {.items = trial_fields},
};

const Field point_fields[] = {
    {FIELD("id", INTEGER, Point, id)},
    {FIELD("started", TIME, Point, run)},
    {FIELD("outcome", CHOICE, Point, outcome), .choice = outcome_choice},
    {FIELD("status", CHOICE, Point, status), .choice = status_choice},
    {FIELD("median_ms", NUMBER, Point, measures.of[MEASURE_MEDIAN])},
    {FIELD("prompt_ms", NUMBER, Point, measures.of[MEASURE_PROMPT])},
    {FIELD("token_ms", NUMBER, Point, measures.of[MEASURE_TOKEN])},
    {FIELD("max_abs_error", NUMBER, Point, measures.of[MEASURE_ERROR])},
    {0},
};
