#include "nightly/dashboard/chart.h"

#include <math.h>
#include <sys/param.h>

#include "nightly/markup.h"

// Maps values to integer SVG coordinates. Each viewBox is twice its size on screen, so these are
// precise to half a pixel.
typedef struct {
  double low;
  double high;
  int from;
  int to;
} Axis;

static int place(Axis axis, double value) {
  double share = axis.high > axis.low ? (value - axis.low) / (axis.high - axis.low) : 1;
  return axis.from + (int)lround(fmin(fmax(share, 0), 1) * (axis.to - axis.from));
}

#define SMALLEST_ERROR 1e-9

// Errors are drawn as powers of ten. NaN leaves a gap.
static double height_of(const Point *point, Measure measure) {
  double value = point->measures.of[measure];
  if (measure != MEASURE_ERROR) return outcome_is_pass(point->outcome) ? value : NAN;
  return isfinite(value) ? log10(fmax(value, SMALLEST_ERROR)) : NAN;
}

// Sets the axis's range. A single outlier in time is left outside it, so that real shifts stay
// visible.
static void fit(Axis *axis, Points points, Measure measure) {
  bool is_error = measure == MEASURE_ERROR;
  for (size_t i = 0; i < points.count; i++) {
    double value = height_of(&points.items[i], measure);
    if (!is_error && i > 0 && i + 1 < points.count && !isnan(value))
      value = fmin(value, 1.1 * fmax(height_of(&points.items[i - 1], measure),
                                     height_of(&points.items[i + 1], measure)));
    axis->low = fmin(axis->low, value);
    axis->high = fmax(axis->high, value);
  }
  if (is_error) {
    axis->low = ceil(axis->low - 1);
    axis->high = floor(axis->high + 1);
    return;
  }
  // The axis spans at least 30% of the value, so that noise is not magnified into shifts.
  double middle = (axis->low + axis->high) / 2,
         half_range = fmax(1.1 * (axis->high - middle), 0.15 * middle);
  axis->low = fmax(middle - half_range, 0);
  axis->high = middle + half_range;
}

// Appends a command of an SVG path, such as "M3 40".
static void append_command(Text *path, const char *letter, int x, int y) {
  text_puts(path, letter);
  markup_append_integer(path, x);
  text_puts(path, " ");
  markup_append_integer(path, y);
}

static void add_line(Page *page, View *view, Points points, Measure measure, Axis x, Axis y) {
  Text path = {0};
  bool is_joined = false;
  for (size_t i = 0; i < points.count; i++) {
    double value = height_of(&points.items[i], measure);
    if (!isnan(value)) {
      append_command(&path, is_joined ? "L" : "M", place(x, (double)i), place(y, value));
      if (!is_joined) text_puts(&path, "h0");  // Shows a lone point as a dot.
    }
    is_joined = !isnan(value);
  }
  view_text(view, "line", text_finish(&path, page->arena));
}

// A cross at height `y` for each point that has `outcome`.
static const char *crosses(Page *page, Points points, Outcome outcome, Axis x, int y) {
  Text path = {0};
  for (size_t i = 0; i < points.count; i++) {
    if (points.items[i].outcome != outcome) continue;
    append_command(&path, "M", place(x, (double)i) - 4, y - 4);
    text_puts(&path, "l8 8m0-8l-8 8");
  }
  return text_finish(&path, page->arena);
}

static void add_failures(Page *page, View *view, Points points, Axis x, int y) {
  view_text(view, "failures", crosses(page, points, OUTCOME_FAILURE, x, y));
  view_text(view, "known_failures", crosses(page, points, OUTCOME_KNOWN_FAILURE, x, y));
}

void add_sparkline(Page *page, View *view, Points points, Measure time) {
  if (points.count < 2) return;
  Axis x = {0, (double)points.count - 1, 5, 135}, y = {NAN, NAN, 36, 4};
  fit(&y, points, time);
  View *sparkline = view_add(view, "sparkline");
  add_line(page, sparkline, points, time, x, y);
  add_failures(page, sparkline, points, x, 34);
}

enum { WIDTH = 1100, HEIGHT = 290, LEFT = 130, RIGHT = WIDTH - 16, TOP = 34, BOTTOM = HEIGHT - 56 };

static View *add_at(View *view, const char *name, int x, int y) {
  View *item = view_add(view, name);
  view_number(item, "x", x);
  view_number(item, "y", y);
  return item;
}

static void set_size(View *view, int width, int height) {
  view_number(view, "width", width);
  view_number(view, "height", height);
}

// A path across the chart at height `y`.
static void set_rule(View *view, const char *name, int y) {
  view_printf(view, name, "M%d %dH%d", LEFT, y, RIGHT);
}

static void add_tick(View *view, int y, const char *label) {
  View *tick = add_at(view, "ticks", LEFT - 14, y + 7);
  set_rule(tick, "rule", y);
  view_text(tick, "label", label);
}

static void add_power_ticks(Page *page, View *view, Axis y) {
  int stride = (int)ceil((y.high - y.low) / 4);
  for (int power = (int)y.high; stride && power >= y.low; power -= stride)
    add_tick(view, place(y, power), power ? arena_printf(page->arena, "1e%d", power) : "1");
}

static void add_time_ticks(Page *page, View *view, Axis y) {
  double rough = (y.high - y.low) / 5, unit = pow(10, floor(log10(rough)));
  double stride = unit * (rough <= 2 * unit     ? 2
                          : rough <= 2.5 * unit ? 2.5
                          : rough <= 5 * unit   ? 5
                                                : 10);
  for (int i = 0; stride > 0 && i <= 5; i++) {
    double value = (ceil(y.low / stride) + i) * stride;
    if (value <= y.high) add_tick(view, place(y, value), arena_printf(page->arena, "%g ms", value));
  }
}

static void add_dates(Page *page, View *view, Points points, Axis x) {
  size_t last = points.count - 1, indices[] = {last, 0, last / 2};
  const char *anchors[] = {"end", "start", "middle"};
  const char *format =
      points.items[last].run - points.items[0].run < 3 * DAY_MS ? "%b %e %R" : "%b %e";
  for (size_t i = 0; i < MIN(points.count, last < 8 ? 2 : 3); i++) {
    View *date = add_at(view, "dates", place(x, (double)indices[i]), HEIGHT - 6);
    view_text(date, "anchor", anchors[i]);
    view_text(date, "label", timestamp_format(page->arena, points.items[indices[i]].run, format));
  }
}

static void add_marks(Page *page, View *view, const History *history, Measure measure, Axis x) {
  for (const Change *change = history->changes.items;
       change < history->changes.items + history->changes.count; change++) {
    ChangeKind kind = change->kind;
    if (change->measure != measure && change->measure != MEASURE_STATUS) continue;
    for (size_t i = 0; i < history->points.count; i++) {
      if (history->points.items[i].id != change->result_after) continue;
      int at = place(x, (double)i);
      View *mark = add_at(view, "marks", at, TOP - 10);
      set_style(mark, style_of_change(kind));
      view_printf(mark, "rule", "M%d %dV%d", at, TOP, BOTTOM);
      view_text(mark, "href", href_result(page, change->result_after, true));
      view_text(mark, "kind", change_kind_name(kind));
      view_text(mark, "run", change->run_after);
      view_text(mark, "change", change_describe(page->arena, change));
      view_text(mark, "differences", change_describe_differences(page->arena, change));
    }
  }
}

static void add_tips(Page *page, View *view, Points points, Measure measure, Axis x) {
  int width = (RIGHT - LEFT) / (int)MAX(points.count, 20) + 1;
  for (const Point *point = points.items; point < points.items + points.count; point++) {
    View *tip = add_at(view, "tips", place(x, (double)(point - points.items)) - width / 2, TOP);
    set_size(tip, width, BOTTOM - TOP);
    view_text(tip, "href", href_result(page, point->id, false));
    view_text(tip, "date", text_of_date(page, point->run));
    view_text(tip, "outcome", trial_label(page->arena, point->outcome, point->status));
    view_text(tip, "value",
              (measure == MEASURE_ERROR ? text_of_error : text_of_time)(
                  page->arena, point->measures.of[measure]));
  }
}

static void fill_chart(Page *page, View *view, const History *history, Measure measure) {
  Points points = history->points;
  bool is_error = measure == MEASURE_ERROR;
  double baseline_ms = is_error ? NAN : query_baseline_ms(page->query, history->series, measure);
  Axis x = {0, (double)points.count - 1, LEFT, RIGHT}, y = {baseline_ms, baseline_ms, BOTTOM, TOP};
  fit(&y, points, measure);
  set_size(view, WIDTH, HEIGHT);
  view_text(view, "title", measure_title(measure));
  if (isnan(y.low) || isnan(y.high))
    add_tick(view, BOTTOM, "no values");
  else
    (is_error ? add_power_ticks : add_time_ticks)(page, view, y);
  add_dates(page, view, points, x);
  if (!isnan(baseline_ms)) {
    view_text(view, "baseline", text_of_time(page->arena, baseline_ms));
    set_rule(view, "baseline_rule", place(y, baseline_ms));
  }
  add_line(page, view, points, measure, x, y);
  double last = height_of(&points.items[points.count - 1], measure);
  if (!isnan(last)) add_at(view, "last_point", RIGHT, place(y, last));
  add_failures(page, view, points, x, BOTTOM + 14);
  if (history->has_tips) add_tips(page, view, points, measure, x);
  add_marks(page, view, history, measure, x);
}

static bool is_ever_followed(Points points, Measure measure) {
  for (size_t i = 0; i < points.count; i++)
    if (measure_is_followed(&points.items[i].measures, measure)) return true;
  return false;
}

static bool has_failure(Points points) {
  for (size_t i = 0; i < points.count; i++)
    if (status_is_failure(points.items[i].status)) return true;
  return false;
}

void add_history(Page *page, View *view, const History *history) {
  FOR_EACH_NUMBER (measure) {
    // Even without values, the chart of the error shows which runs failed.
    bool shows_failures = measure == MEASURE_ERROR && has_failure(history->points);
    if (shows_failures || is_ever_followed(history->points, measure))
      fill_chart(page, view_add(view, "charts"), history, measure);
  }
}

// A kernel without a ratio gave a NaN or an infinity.
static double power_of_kernel(const json_t *kernel) {
  const json_t *ratio = json_object_get(kernel, "max_ratio");
  return json_is_number(ratio) ? log10(fmax(json_number_value(ratio), 1e-4)) : INFINITY;
}

void add_kernel_chart(Page *page, View *view, const json_t *kernels, size_t culprit) {
  size_t count = json_array_size(kernels);
  if (!count) return;
  Axis x = {0, (double)MAX(count, 12), LEFT, RIGHT}, y = {-4, 2, BOTTOM, TOP};
  for (size_t i = 0; i < count; i++) {
    double power = power_of_kernel(json_array_get(kernels, i));
    if (isfinite(power)) y.high = fmax(y.high, ceil(power));
  }
  View *chart = view_add(view, "kernel_chart");
  set_size(chart, WIDTH, HEIGHT);
  add_power_ticks(page, chart, y);
  for (size_t i = 0; i < count; i++) {
    const json_t *kernel = json_array_get(kernels, i);
    double power = power_of_kernel(kernel);
    int left = place(x, (double)i), width = MAX((place(x, (double)i + 1) - left) * 4 / 5, 1),
        top = MIN(place(y, power), BOTTOM - 2);
    const char *name = json_string_value(json_object_get(kernel, "name"));
    double ratio = json_number_value(json_object_get(kernel, "max_ratio"));
    View *bar = add_at(chart, "bars", left, top);
    set_size(bar, width, BOTTOM - top);
    view_flag(bar, "is_wrong", power > 0);
    view_count(bar, "index", i);
    view_text(bar, "name", name);
    view_text(bar, "ratio", isfinite(power) ? text_of_error(page->arena, ratio) : "not finite");
    if (i != culprit) continue;
    bool is_left = left < WIDTH / 2;
    View *label = add_at(bar, "culprit", is_left ? left : left + width, TOP - 10);
    view_flag(label, "is_left", is_left);
    view_text(label, "name", name);
  }
  set_rule(chart, "baseline_rule", place(y, 0));
  view_text(add_at(chart, "caption", LEFT, BOTTOM + 34), "kernels",
            text_of_count(page->arena, count, "kernel"));
}
