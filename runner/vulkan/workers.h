// A CPU device's worker threads.
#pragma once

// Binds this process's other threads to its processors in turn. A dispatch is over before the
// kernel's balancer moves anything, so left alone, workers often share one processor while another
// idles, and timings differ twofold from run to run.
void workers_spread(void);
