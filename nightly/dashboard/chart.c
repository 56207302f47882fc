#include "nightly/dashboard/chart.h"

#include <math.h>
#include <sys/param.h>

// Maps values to whole SVG units, for which viewBoxes are twice their size on screen.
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
static double height_of(const Point *point, bool is_error) {
  if (!is_error) return outcome_is_pass(point->outcome) ? point->median_ms : NAN;
  return isfinite(point->max_abs_error) ? log10(fmax(point->max_abs_error, SMALLEST_ERROR)) : NAN;
}

// A lone outlier in time runs off the edge, so that it does not flatten the steps.
static void fit(Axis *axis, Points points, bool is_error) {
  for (size_t i = 0; i < points.count; i++) {
    double value = height_of(&points.items[i], is_error);
    if (!is_error && i > 0 && i + 1 < points.count && !isnan(value))
      value = fmin(value, 1.1 * fmax(height_of(&points.items[i - 1], false),
                                     height_of(&points.items[i + 1], false)));
    axis->low = fmin(axis->low, value);
    axis->high = fmax(axis->high, value);
  }
  if (is_error) {
    axis->low = ceil(axis->low - 1);
    axis->high = floor(axis->high + 1);
    return;
  }
  // With at least this span, noise looks like noise.
  double middle = (axis->low + axis->high) / 2,
         reach = fmax(1.1 * (axis->high - middle), 0.15 * middle);
  axis->low = fmax(middle - reach, 0);
  axis->high = middle + reach;
}

static void emit_line(Page *page, Points points, bool is_error, Axis x, Axis y) {
  bool is_joined = false;
  emit(page, "<path class=\"line\" d=\"");
  for (size_t i = 0; i < points.count; i++) {
    double value = height_of(&points.items[i], is_error);
    if (!isnan(value))
      emit(page, "%s%d %d%s", is_joined ? "L" : "M", place(x, (double)i), place(y, value),
           is_joined ? "" : "h0");
    is_joined = !isnan(value);
  }
  emit(page, "\"/>");
}

// A cross at height `y` for each failure.
static void emit_failures(Page *page, Points points, Axis x, int y) {
  for (int is_known = 0; is_known < 2; is_known++) {
    size_t count = 0;
    for (size_t i = 0; i < points.count; i++) {
      if (points.items[i].outcome != (is_known ? OUTCOME_KNOWN_FAILURE : OUTCOME_FAILURE)) continue;
      if (!count++) emit(page, "<path class=\"cross %s\" d=\"", is_known ? "mute" : "bad");
      emit(page, "M%d %dl8 8m0-8l-8 8", place(x, (double)i) - 4, y - 4);
    }
    if (count) emit(page, "\"/>");
  }
}

void emit_sparkline(Page *page, Points points) {
  if (points.count < 2) return;
  Axis x = {0, (double)points.count - 1, 5, 135}, y = {NAN, NAN, 36, 4};
  fit(&y, points, false);
  emit(page, "<svg viewBox=\"0 0 140 40\" aria-hidden=\"true\">");
  emit_line(page, points, false, x, y);
  emit_failures(page, points, x, 34);
  emit(page, "</svg>");
}

enum { WIDTH = 1100, HEIGHT = 290, LEFT = 130, RIGHT = WIDTH - 16, TOP = 34, BOTTOM = HEIGHT - 56 };

static void emit_tick(Page *page, int y, const char *label) {
  emit(
      page,
      "<path class=\"rule\" d=\"M%d %dH%d\"/><text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>",
      LEFT, y, RIGHT, LEFT - 14, y + 7, label);
}

static void emit_powers(Page *page, Axis y) {
  int stride = (int)ceil((y.high - y.low) / 4);
  for (int power = (int)y.high; stride && power >= y.low; power -= stride)
    emit_tick(page, place(y, power), power ? arena_printf(page->arena, "1e%d", power) : "1");
}

static void emit_times(Page *page, Axis y) {
  double rough = (y.high - y.low) / 5, unit = pow(10, floor(log10(rough)));
  double stride = unit * (rough <= 2 * unit     ? 2
                          : rough <= 2.5 * unit ? 2.5
                          : rough <= 5 * unit   ? 5
                                                : 10);
  for (int i = 0; stride > 0 && i <= 5; i++) {
    double value = (ceil(y.low / stride) + i) * stride;
    if (value <= y.high)
      emit_tick(page, place(y, value), arena_printf(page->arena, "%g ms", value));
  }
}

static void emit_dates(Page *page, Points points, Axis x) {
  size_t last = points.count - 1, indices[] = {last, 0, last / 2};
  const char *anchors[] = {"end", "start", "middle"};
  const char *format =
      points.items[last].run - points.items[0].run < 3 * DAY_MS ? "%b %e %R" : "%b %e";
  for (size_t i = 0; i < MIN(points.count, last < 8 ? 2 : 3); i++)
    emit(page, "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\">%s</text>", place(x, (double)indices[i]),
         HEIGHT - 6, anchors[i],
         timestamp_format(page->arena, points.items[indices[i]].run, format));
}

static void emit_marks(Page *page, const History *history, bool is_error, Axis x) {
  for (const Change *change = history->changes.items;
       change < history->changes.items + history->changes.count; change++) {
    ChangeKind kind = change->kind;
    if (is_error ? kind == CHANGE_SLOWER || kind == CHANGE_FASTER
                 : kind == CHANGE_LESS_ACCURATE || kind == CHANGE_MORE_ACCURATE)
      continue;
    for (size_t i = 0; i < history->points.count; i++) {
      if (history->points.items[i].id != change->result_after) continue;
      Look look = look_of_change(kind);
      int at = place(x, (double)i);
      emit(page,
           "<a class=\"mark %s\" href=\"%s\"><title>%s in %s: %s\n%s</title><path d=\"M%d %dV%d\"/>"
           "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%s</text></a>",
           look.tone, href_result(page, change->result_after, true), change_kind_name(kind),
           change->run_after, change_describe(page->arena, change),
           change_describe_differences(page->arena, change), at, TOP, BOTTOM, at, TOP - 10,
           look.sign);
    }
  }
}

static void emit_tips(Page *page, Points points, bool is_error, Axis x) {
  int width = (RIGHT - LEFT) / (int)MAX(points.count, 20) + 1;
  for (const Point *point = points.items; point < points.items + points.count; point++) {
    const char *href = href_result(page, point->id, false);
    emit(page, "<a tabindex=\"-1\"");
    if (href) emit(page, " href=\"%s\"", href);
    emit(page,
         "><rect class=\"tip\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\">"
         "<title>%s\n%s %s</title></rect></a>",
         place(x, (double)(point - points.items)) - width / 2, TOP, width, BOTTOM - TOP,
         text_of_date(page, point->run), trial_label(page->arena, point->outcome, point->status),
         is_error ? text_of_error(page->arena, point->max_abs_error)
                  : text_of_time(page->arena, point->median_ms));
  }
}

static void emit_chart(Page *page, const History *history, bool is_error) {
  Points points = history->points;
  double baseline_ms = is_error ? NAN : history->baseline_ms;
  Axis x = {0, (double)points.count - 1, LEFT, RIGHT}, y = {baseline_ms, baseline_ms, BOTTOM, TOP};
  fit(&y, points, is_error);
  const char *title = is_error ? "Largest error" : "Time";
  emit(page, "<figure><figcaption>%s", title);
  if (!isnan(baseline_ms))
    emit(page, " <small>┄ baseline %s</small>", text_of_time(page->arena, baseline_ms));
  emit(page,
       "</figcaption>"
       "<svg class=\"chart\" viewBox=\"0 0 %d %d\" role=\"group\" aria-label=\"%s by run\">",
       WIDTH, HEIGHT, title);
  if (isnan(y.low) || isnan(y.high))
    emit_tick(page, BOTTOM, "no values");
  else
    (is_error ? emit_powers : emit_times)(page, y);
  emit_dates(page, points, x);
  if (!isnan(baseline_ms))
    emit(page, "<path class=\"baseline\" d=\"M%d %dH%d\"/>", LEFT, place(y, baseline_ms), RIGHT);
  emit_line(page, points, is_error, x, y);
  double last = height_of(&points.items[points.count - 1], is_error);
  if (!isnan(last)) emit(page, "<circle cx=\"%d\" cy=\"%d\" r=\"6\"/>", RIGHT, place(y, last));
  emit_failures(page, points, x, BOTTOM + 14);
  if (history->has_tips) emit_tips(page, points, is_error, x);
  emit_marks(page, history, is_error, x);
  emit(page, "</svg></figure>\n");
}

void emit_history(Page *page, const History *history) {
  if (!history->points.count) return;
  emit(page, "<div class=\"pair\">");
  emit_chart(page, history, false);
  emit_chart(page, history, true);
  emit(page, "</div>\n");
}

// A kernel without a ratio gave a NaN or an infinity.
static double power_of_kernel(const json_t *kernel) {
  const json_t *ratio = json_object_get(kernel, "max_ratio");
  return json_is_number(ratio) ? log10(fmax(json_number_value(ratio), 1e-4)) : INFINITY;
}

void emit_kernel_errors(Page *page, const json_t *kernels, size_t culprit) {
  size_t count = json_array_size(kernels);
  if (!count) return;
  Axis x = {0, (double)MAX(count, 12), LEFT, RIGHT}, y = {-4, 2, BOTTOM, TOP};
  for (size_t i = 0; i < count; i++) {
    double power = power_of_kernel(json_array_get(kernels, i));
    if (isfinite(power)) y.high = fmax(y.high, ceil(power));
  }
  emit(page,
       "<figure class=\"kernels\"><figcaption>Error by kernel"
       " <small>over what rounding can explain; above the dashed line is wrong</small></figcaption>"
       "<svg class=\"chart\" viewBox=\"0 0 %d %d\" role=\"group\" aria-label=\"Error by kernel\">",
       WIDTH, HEIGHT);
  emit_powers(page, y);
  for (size_t i = 0; i < count; i++) {
    const json_t *kernel = json_array_get(kernels, i);
    double power = power_of_kernel(kernel);
    int left = place(x, (double)i), width = MAX((place(x, (double)i + 1) - left) * 4 / 5, 1),
        top = MIN(place(y, power), BOTTOM - 2);
    emit(page,
         "<rect class=\"bar %s\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\">"
         "<title>%zu. %s: %s</title></rect>",
         power > 0 ? "bad" : "", left, top, width, BOTTOM - top, i,
         json_string_value(json_object_get(kernel, "name")),
         isfinite(power)
             ? text_of_error(page->arena, json_number_value(json_object_get(kernel, "max_ratio")))
             : "not finite");
    bool is_left = left < WIDTH / 2;
    if (i == culprit)
      emit(page, "<text class=\"bad\" x=\"%d\" y=\"%d\" text-anchor=\"%s\">%s%s%s</text>",
           is_left ? left : left + width, top - 8, is_left ? "start" : "end", is_left ? "▾ " : "",
           json_string_value(json_object_get(kernel, "name")), is_left ? "" : " ▾");
  }
  emit(page,
       "<path class=\"baseline\" d=\"M%d %dH%d\"/>"
       "<text x=\"%d\" y=\"%d\">%s, in the order of dispatch</text></svg></figure>\n",
       LEFT, place(y, 0), RIGHT, LEFT, BOTTOM + 34, text_of_count(page->arena, count, "kernel"));
}
